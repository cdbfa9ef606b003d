import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf, PlainError } from '../../model/errors.js';
import type { BindAddress } from '../options.js';

export interface Reply {
  ok: boolean;
  text: string;
  contentType?: string;
}

/** Serves probes or metrics. `flag` is the one that sets the address. */
export async function serve(
  address: BindAddress,
  flag: string,
  routes: Record<string, () => Reply | Promise<Reply>>,
): Promise<Server | undefined> {
  if (!address) return undefined;
  const table = new Map(Object.entries(routes));
  const server = createServer((request, response) => {
    const route = table.get(request.url?.split('?')[0] ?? '');
    if (!route) return void response.writeHead(404).end('not found\n');
    Promise.resolve(route()).then(
      ({ ok, text, contentType = 'text/plain' }) =>
        response.writeHead(ok ? 200 : 503, { 'content-type': contentType }).end(text),
      (error: unknown) => response.writeHead(500).end(messageOf(error)),
    );
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new PlainError(`${messageOf(error)}. Choose another address with ${flag}.`);
  });
  return server.unref();
}
