import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, createServer, request as forward } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { workerToken } from './chart.js';

/** The API server's own certificate, which is good for 127.0.0.1 and serves as its own CA. */
export function loopbackCertificate({ controlPlane: { certificate } }) {
  return { cert: readFileSync(certificate), key: readFileSync(certificate.replace(/crt$/, 'key')) };
}

/**
 * Stands between workers and the API server. `meddle` is asked about every request, and may answer a status
 * code to refuse it with, or 'lose' to have it carried out and its reply dropped.
 */
export class Proxy {
  meddle = () => undefined;
  /** Each hears what the API server answered, whether or not the worker does. */
  listeners = new Set();
  /** While set, watches are accepted and then carry nothing. */
  stalling = false;
  watches = new Set();
  requests = [];

  static async start(sandbox) {
    const proxy = new Proxy();
    const credentials = loopbackCertificate(sandbox);
    proxy.agent = new Agent({ ca: credentials.cert, keepAlive: true });
    proxy.server = createServer(credentials, (request, response) =>
      proxy.serve(sandbox.controlPlane.port, request, response),
    );
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    proxy.kubeconfig = await sandbox.controlPlane.writeKubeconfig(
      'proxied',
      await workerToken(sandbox),
      proxy.server.address().port,
    );
    return proxy;
  }

  /** The watches that are open stay open, and never carry anything again. */
  stall(plural = '') {
    for (const watch of [...this.watches].filter(({ path }) => path.includes(`/${plural}`))) {
      watch.upstream.unpipe(watch.response).removeAllListeners('close').destroy();
      this.watches.delete(watch);
    }
  }

  /** Ends the open watches as the server does when it has forgotten their version. */
  expire() {
    const event = {
      type: 'ERROR',
      object: { kind: 'Status', code: 410, reason: 'Expired', message: 'too old resource version' },
    };
    const open = [...this.watches];
    this.stall();
    for (const { response } of open) response.end(`${JSON.stringify(event)}\n`);
  }

  stop() {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }

  async serve(port, request, response) {
    const { method, url: path, headers } = request;
    const isWatch = path.includes('watch=1');
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    if (!isWatch) this.requests.push(`${method} ${path}`);
    const mishap = await this.meddle({ method, path, body, isWatch });
    if (typeof mishap === 'number')
      return void response
        .writeHead(mishap, { 'retry-after': '1' })
        .end(JSON.stringify({ kind: 'Status', code: mishap, message: 'injected' }));
    if (isWatch && this.stalling) return void response.writeHead(200).flushHeaders();

    const outgoing = forward({ host: '127.0.0.1', port, method, path, headers, agent: this.agent }, (upstream) => {
      for (const listener of this.listeners) listener({ method, path, body, status: upstream.statusCode });
      if (mishap === 'lose') return void [upstream.resume(), response.destroy()];
      const watch = { upstream, response, path };
      if (isWatch) this.watches.add(watch);
      response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
      upstream.pipe(response);
      upstream.on('error', () => {}).on('close', () => upstream.complete || response.destroy());
      response.on('close', () => this.watches.delete(watch) && upstream.destroy());
    });
    outgoing.on('error', () => response.headersSent || response.destroy()).end(body);
  }
}
