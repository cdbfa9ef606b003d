import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type SecureContextOptions } from 'node:tls';
import { MINUTE } from '../../model/duration.js';
import { hostOf, proxyFor } from './proxy.js';
import type { Cluster } from './schema.js';

/** A pool of connections to the cluster, through its proxy if it has one. */
export function agentFor(cluster: Cluster, certificates: SecureContextOptions): Promise<http.Agent> {
  const server = new URL(cluster.server);
  const options = {
    keepAlive: true,
    secureContext: createSecureContext(certificates),
    ...(cluster['insecure-skip-tls-verify'] && { rejectUnauthorized: false }),
  };
  return agentTo(server, proxyFor(server, cluster['proxy-url'], process.env), options, cluster['tls-server-name']);
}

/** Reaches any server, directly or through a proxy. `name` is what its certificate must say. */
export async function agentTo(
  server: URL,
  proxy: URL | undefined,
  options: https.AgentOptions = {},
  name = hostOf(server),
): Promise<http.Agent> {
  const agent = await connector(server, proxy, options.keepAlive ?? false);
  Object.assign((agent as https.Agent).options, {
    // The API server closes a connection that is idle for 90 s, and a write that meets that moment cannot be repeated.
    // This also ends a tunnel that never opens.
    timeout: MINUTE,
    ...(!isIP(name) && { servername: name }),
    // Through a tunnel, Node would hold the certificate of a server with no name against `localhost`.
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    ...options,
  } satisfies https.AgentOptions);
  return agent;
}

async function connector({ protocol }: URL, proxy: URL | undefined, keepAlive: boolean): Promise<http.Agent> {
  if (!proxy) return new (protocol === 'https:' ? https : http).Agent({ keepAlive });
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    return new SocksProxyAgent(proxy, { keepAlive });
  }
  if (protocol === 'https:') {
    const { HttpsProxyAgent } = await import('hpagent');
    return new HttpsProxyAgent({ proxy, keepAlive });
  }
  // Many proxies open tunnels to port 443 only, so plain HTTP is forwarded, as Go and curl have it.
  const { HttpProxyAgent } = await import('http-proxy-agent');
  return new HttpProxyAgent(proxy, { keepAlive });
}
