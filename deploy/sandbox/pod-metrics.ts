import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Kubelet } from './kubelet.js';

/** On a pod: `true` has it scraped. */
export const SCRAPED = 'prometheus.io/scrape';

/**
 * Lists the pods for Prometheus, and serves each one's metrics under `/UID`, since the stand-in kubelet gives a pod
 * no address. An app that started on the value `errors`, or on the image `ami-errors`, is Ready and fails half of its
 * requests. One on `idle` has none.
 */
export class PodMetrics {
  private readonly server: Server = createServer(({ url = '' }, response) => {
    const [type, body] =
      url === '/' ? ['application/json', this.targets()] : ['text/plain', this.metrics(url.slice(1))];
    response.writeHead(200, { 'content-type': type }).end(body);
  });

  private constructor(private readonly kubelet: Kubelet) {}

  static async start(kubelet: Kubelet): Promise<PodMetrics> {
    const metrics = new PodMetrics(kubelet);
    await once(metrics.server.listen(0, '127.0.0.1'), 'listening');
    return metrics;
  }

  get targetsUrl(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/`;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private targets(): string {
    const targets = [new URL(this.targetsUrl).host];
    const pods = this.kubelet.pods.list().filter(({ raw }) => raw.metadata?.annotations?.[SCRAPED] === 'true');
    return JSON.stringify(
      pods.map(({ namespace, name, uid }) => ({
        targets,
        labels: { namespace, pod: name, __metrics_path__: `/${uid}` },
      })),
    );
  }

  private metrics(uid: string): string {
    const config = this.kubelet.configs.get(uid);
    // Prometheus takes seconds to drop a target, and a pod that has gone answers no scrape.
    const pod = this.kubelet.pods.list().find((one) => one.uid === uid);
    if (!config || !pod) return '';
    const values = Object.values(config);
    const fails = values.includes('errors') || this.kubelet.nodes.get(pod.node ?? '') === 'ami-errors';
    return `app_error_ratio ${fails ? 0.5 : values.includes('idle') ? NaN : 0.01}\n`;
  }
}
