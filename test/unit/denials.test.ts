import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Api } from '../../kube/api.js';
import { NODES } from '../../kube/resources.js';
import { folderOf } from '../support/files.js';

/** The code with which a read fails, on a server whose roles allow only these paths. */
async function codeWith(allowed) {
  const server = createServer(({ url }, response) => {
    const denial = { code: 403, message: `forbidden: User "team" cannot get path "${url}"` };
    response.writeHead(allowed.includes(url) ? 200 : 403).end(JSON.stringify(allowed.includes(url) ? {} : denial));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const config = JSON.stringify({
    clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
    users: [{ name: 'a', user: {} }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    'current-context': 'a',
  });
  const api = Api.open({ kubeconfig: join(folderOf({ config }), 'config') });
  try {
    return await api.get(NODES, '', 'one').catch(({ code }) => code);
  } finally {
    api.transport.close();
    server.close().closeAllConnections();
  }
}

test('a denial is one where the health endpoints are closed too', async () => {
  expect(await codeWith(['/api'])).toBe(403);
});

test('a server that denies everything, as one does while it starts, is an outage', async () => {
  expect(await codeWith([])).toBe(503);
});
