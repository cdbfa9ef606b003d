/** The way to every server but the API server: webhooks, Prometheus, AWS and downloads. */
import type http from 'node:http';
import type https from 'node:https';
import { isIP, isIPv6 } from 'node:net';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { agentTo } from './agent.js';
import { hostOf, proxyFor } from './proxy.js';

/** A name with no dot, or a Service's. Only the cluster's own DNS knows these, so no proxy could reach them. */
const IN_CLUSTER = /^[^.]+$|\.(svc|cluster\.local)\.?$/;

export function egressProxyFor(server: URL): URL | undefined {
  const host = hostOf(server);
  return !isIP(host) && IN_CLUSTER.test(host) ? undefined : proxyFor(server, undefined, process.env);
}

/** It chooses for each request, since a redirect or an SDK may pick a host that the caller never saw. */
class EgressAgent extends Agent {
  constructor(protocol: 'http:' | 'https:') {
    super();
    this.protocol = protocol;
  }

  connect(_: http.ClientRequest, { host = '', port }: AgentConnectOpts): Promise<http.Agent> {
    const server = new URL(`${this.protocol}//${isIPv6(host) ? `[${host}]` : host}:${port}`);
    return agentTo(server, egressProxyFor(server));
  }
}

export const EGRESS: { http: http.Agent; https: https.Agent } = {
  http: new EgressAgent('http:'),
  https: new EgressAgent('https:'),
};
