import dns from 'node:dns';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, jest } from '@jest/globals';

const cleanups = [];
const { env } = process;

/** Each test starts with no proxy and no AWS account, and every name that it looks up leads to loopback. */
beforeEach(() => {
  process.env = {
    PATH: env.PATH,
    HOME: env.HOME,
    XDG_CACHE_HOME: env.XDG_CACHE_HOME,
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  };
  const { lookup } = dns;
  jest.spyOn(dns, 'lookup').mockImplementation((_, ...rest) => lookup('127.0.0.1', ...rest));
});

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  jest.restoreAllMocks();
  process.env = env;
});

export const afterTest = (cleanup) => cleanups.push(cleanup);

/** A server for one test, which notes its requests. `answer` gives the `status`, the `headers` and a `body` for each. */
export async function serve(answer = () => ({}), tls = undefined) {
  const requests = [];
  const server = (tls ? https : http).createServer(tls ?? {}, async (incoming, response) => {
    const request = { url: incoming.url, headers: incoming.headers, body: await text(incoming) };
    requests.push(request);
    const { status = 200, headers = { 'content-type': 'application/json' }, body = {} } = answer(request);
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, requests, port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}` };
}

/** What Prometheus answers when a query finds one series. */
export const vector = (value, more = {}) => ({
  body: { status: 'success', data: { resultType: 'vector', result: [{ value: [0, `${value}`] }] }, ...more },
});
