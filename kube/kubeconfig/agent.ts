import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type SecureContextOptions } from 'node:tls';
import { MINUTE } from '../../model/duration.js';
import { hostOf, proxyFor } from './proxy.js';
import type { Cluster } from './schema.js';

/** A pool of connections to the cluster, through its proxy if it has one. */
export async function agentFor(cluster: Cluster, certificates: SecureContextOptions): Promise<http.Agent> {
  const server = new URL(cluster.server);
  const name = cluster['tls-server-name'] ?? hostOf(server);
  const options: https.AgentOptions = {
    // The server closes a connection that is idle for 90 s, and a write that meets that moment cannot be repeated.
    timeout: MINUTE,
    secureContext: createSecureContext(certificates),
    ...(cluster['insecure-skip-tls-verify'] && { rejectUnauthorized: false }),
    ...(!isIP(name) && { servername: name }),
    // Through a tunnel, Node would hold the certificate of a server with no name against `localhost`.
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
  const agent = await connector(server, proxyFor(server, cluster['proxy-url'], process.env));
  Object.assign((agent as https.Agent).options, options);
  return agent;
}

async function connector({ protocol }: URL, proxy: URL | undefined): Promise<http.Agent> {
  const keepAlive = true;
  if (!proxy) return new (protocol === 'https:' ? https : http).Agent({ keepAlive });
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    return new SocksProxyAgent(proxy, { keepAlive });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  return new (protocol === 'https:' ? HttpsProxyAgent : HttpProxyAgent)({ proxy, keepAlive });
}
