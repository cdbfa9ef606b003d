import { readFile } from 'node:fs/promises';
import type { Agent } from 'node:http';
import { MINUTE } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { fingerprint } from '../../model/fingerprint.js';
import { KubeError } from '../errors.js';
import { agentFor } from './agent.js';
import type { Context } from './load.js';
import { runPlugin, type Credential, type PluginOptions } from './plugin.js';
import type { User } from './schema.js';

export interface Access {
  agent: Agent;
  authorization?: string;
}

interface Identity {
  authorization?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
}

/** The reason of an error that no second attempt should follow: a plugin would prompt again. */
export const NO_CREDENTIALS = 'NoCredentials';

/** Tokens and certificates are rotated on disk. */
const REREAD_AFTER = MINUTE;

/** Shares one run of the credential plugin, and one pool of connections, among all requests. */
export class Credentials {
  private access?: Promise<Access>;
  private current?: Access;
  private expiresAt = 0;
  private issued?: Credential;
  private pool?: { agent: Agent; identity: string };
  private provider?: () => Promise<Identity>;
  private closing = new AbortController();

  constructor(
    private readonly context: Context,
    private readonly tell: PluginOptions['tell'],
  ) {}

  get(): Promise<Access> {
    if (!this.access || Date.now() > this.expiresAt) {
      [this.current, this.expiresAt] = [undefined, Infinity];
      this.access = this.load();
    }
    return this.access;
  }

  /** Call when the server has refused these credentials. Requests that were sent together renew them only once. */
  expire(refused: Access): void {
    if (refused === this.current) [this.issued, this.expiresAt] = [undefined, 0];
  }

  close(): void {
    this.closing.abort();
    this.closing = new AbortController();
    this.pool?.agent.destroy();
  }

  private async load(): Promise<Access> {
    const { cluster } = this.context;
    try {
      // Like kubectl, we send no credentials in the clear.
      const isSecure = cluster.server.startsWith('https:');
      const ca = isSecure
        ? await contentOf(cluster['certificate-authority'], cluster['certificate-authority-data'])
        : undefined;
      const { authorization, cert, key } = isSecure ? await this.identify(ca) : {};
      const identity = fingerprint([ca, cert]);
      if (this.pool?.identity !== identity) this.pool = { agent: await agentFor(cluster, { ca, cert, key }), identity };
      this.expiresAt = Math.min(Date.now() + REREAD_AFTER, this.issued?.expirationTimestamp ?? Infinity);
      return (this.current = { agent: this.pool.agent, authorization });
    } catch (error) {
      this.expiresAt = 0;
      throw new KubeError(401, `cannot get credentials from the kubeconfig: ${messageOf(error)}`, NO_CREDENTIALS);
    }
  }

  /** What the kubeconfig itself holds comes before a plugin. */
  private async identify(ca: Buffer | undefined): Promise<Identity> {
    const { cluster, user } = this.context;
    const own = await staticIdentity(user);
    if (user['auth-provider']) return { ...own, ...(await (this.provider ??= await authProvider(user))()) };
    if (!user.exec || own.authorization || own.cert) return own;
    if (!this.issued || Date.now() >= (this.issued.expirationTimestamp ?? Infinity))
      this.issued = await runPlugin(user.exec, cluster, ca, { tell: this.tell, signal: this.closing.signal });
    const { token, clientCertificateData: cert, clientKeyData: key } = this.issued;
    return { authorization: token && `Bearer ${token}`, cert, key };
  }
}

async function staticIdentity(user: User): Promise<Identity> {
  const token = await tokenOf(user);
  const basic = user.username && `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  return {
    authorization: token ? `Bearer ${token}` : basic,
    cert: await contentOf(user['client-certificate'], user['client-certificate-data']),
    key: await contentOf(user['client-key'], user['client-key-data']),
  };
}

/** The file is the newer of the two, as long as it can be read. */
async function tokenOf({ token, tokenFile }: User): Promise<string | undefined> {
  try {
    return tokenFile ? (await readFile(tokenFile, 'utf8')).trim() : token;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

async function contentOf(file: string | undefined, data: Buffer | undefined): Promise<Buffer | undefined> {
  return file ? readFile(file) : data;
}

/** The official client knows `oidc`, `gcp` and `azure`, which came before plugins. */
async function authProvider(user: User): Promise<() => Promise<Identity>> {
  const { KubeConfig } = await import('../library.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: 'https:', skipTLSVerify: false },
    { name: 'user', authProvider: user['auth-provider'] },
  );
  return async () => {
    const options: Identity & { headers: { Authorization?: string } } = { headers: {} };
    await config.applyToHTTPSOptions(options);
    const { headers, cert, key } = options;
    return { ...(headers.Authorization && { authorization: headers.Authorization }), ...(cert && { cert, key }) };
  };
}
