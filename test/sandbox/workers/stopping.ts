import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

// Exit code 0 shows that a handler took the signal, which is all that PID 1 needs. Without one it would be null.
test.each([
  ['SIGTERM', 'commander'],
  ['SIGINT', './run.js'],
])('%s ends a worker that is still loading %s', async (signal, module) => {
  const folder = folderOf({
    'register.mjs': `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`,
    'hooks.mjs': `export function resolve(name, context, next) {
      if (name !== '${module}') return next(name, context);
      process.kill(process.pid, '${signal}');
      return new Promise(() => setInterval(() => {}, 1000));
    }`,
  });
  const env = { NODE_OPTIONS: `--import ${join(folder, 'register.mjs')}` };
  const { daemon } = await world.startWorker([], { env, detach: true });
  await daemon.exited;
  expect(daemon.exitCode).toBe(0);
});

test.each([
  ['API server', async (port) => ({ KUBECONFIG: await world.sandbox.controlPlane.writeKubeconfig('mute', 'a', port) })],
  ['Temporal', (port) => ({ TEMPORAL_ADDRESS: `127.0.0.1:${port}`, TEMPORAL_TLS: 'true' })],
])('SIGTERM ends a worker whose %s never answers', async (_, envFor) => {
  const server = createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const asked = once(server, 'connection');
  const { daemon } = await world.startWorker([], { env: await envFor(server.address().port), detach: true });
  await asked;
  await daemon.stop();
  server.close();
  expect(daemon.exitCode).toBe(0);
});

test('SIGTERM ends a worker whose embedded Temporal is still starting, and that server too', async () => {
  const folder = folderOf({ temporal: '#!/bin/sh\necho $$ > "$0.new"\nmv "$0.new" "$0.pid"\nexec sleep 120\n' });
  chmodSync(join(folder, 'temporal'), 0o755);
  const env = { TEMPORAL_ADDRESS: '', PATH: folder + delimiter + process.env.PATH };
  const { daemon } = await world.startWorker([], { env, detach: true });
  const pid = await eventually(() => Number(readFileSync(join(folder, 'temporal.pid'), 'utf8')));
  await daemon.stop();
  expect(daemon.exitCode).toBe(0);
  // An orphan stays a zombie where nothing reaps it.
  const isGone = () => !existsSync(`/proc/${pid}`) || readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  await eventually(() => expect(isGone()).toBe(true));
});
