import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { Agent as HttpsAgent, RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { MINUTE } from '../model/duration.js';
import { messageOf } from '../model/errors.js';
import { fingerprint } from '../model/fingerprint.js';
import { KubeError } from './errors.js';
import type { KubeConfig } from './library.js';

export interface Access {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth?: string | null;
}

/** Shares one run of the credential plugin, and one pool of connections, among all requests. */
export class Credentials {
  private access?: Promise<Access>;
  private expiresAt = 0;
  private pool?: { agent: Agent; identity: string };

  constructor(private readonly config: KubeConfig) {}

  get(): Promise<Access> {
    if (!this.access || Date.now() > this.expiresAt) {
      this.expiresAt = Date.now() + MINUTE;
      this.access = this.load();
    }
    return this.access;
  }

  /** Call when the server has refused these credentials. */
  expire(): void {
    this.expiresAt = 0;
  }

  close(): void {
    this.pool?.agent.destroy();
  }

  private async load(): Promise<Access> {
    const options: RequestOptions = {};
    try {
      await this.config.applyToHTTPSOptions(options);
      const identity = fingerprint([options.ca, options.cert]);
      if (this.pool?.identity !== identity) this.pool = { agent: pooled(options.agent as HttpsAgent), identity };
    } catch (error) {
      this.expire();
      throw new KubeError(401, `cannot get credentials from the kubeconfig: ${messageOf(error)}`);
    }
    return { agent: this.pool.agent, headers: (options.headers ?? {}) as OutgoingHttpHeaders, auth: options.auth };
  }
}

/** The library's agent knows about proxies and certificates, but would connect, and parse them, anew for every request. */
function pooled(agent: HttpsAgent): Agent {
  const { ca, cert, key, pfx, ...rest } = agent.options;
  const secureContext = createSecureContext({ ca, cert, key, pfx });
  return Object.assign(agent, { keepAlive: true, options: { ...rest, secureContext } });
}
