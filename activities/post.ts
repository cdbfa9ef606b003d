import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { EGRESS } from '../kube/kubeconfig/egress.js';

export interface Post {
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal;
  /** In place of the system's. */
  ca?: Buffer;
}

/**
 * Unlike `fetch`, this takes a proxy and a CA, and sends a user and a password in the URL as basic auth. No redirect
 * is followed, so credentials go nowhere else.
 */
export function post(url: URL, { body, ...options }: Post): Promise<IncomingMessage> {
  const [client, agent] = url.protocol === 'https:' ? [https, EGRESS.https] : [http, EGRESS.http];
  return new Promise((resolve, reject) => {
    options.signal.throwIfAborted();
    // A request that still waits for its tunnel reports no abort by itself.
    options.signal.addEventListener('abort', () => reject(options.signal.reason as Error));
    client
      .request(url, { ...options, method: 'POST', agent }, resolve)
      .on('error', reject)
      .end(body);
  });
}
