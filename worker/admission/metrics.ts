import { Gauge, Histogram, type Registry } from 'prom-client';
import { SECOND } from '../../model/duration.js';

/** With the last three, a pod is created as if there were no webhook. */
const OUTCOMES = ['patched', 'unchanged', 'late', 'failed', 'refused'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** Only a worker that serves the webhook has these series, so no other raises its alert. */
export class WebhookMetrics {
  private readonly reachable: Gauge;
  private readonly reviews: Histogram;

  constructor(registry: Registry) {
    this.reachable = new Gauge({
      name: 'rollkeeper_webhook_reachable',
      help: 'Whether the API server sent the last probe through the webhook',
      registers: [registry],
    });
    this.reviews = new Histogram({
      name: 'rollkeeper_webhook_review_duration_seconds',
      help: 'Time from the arrival of a review to its answer',
      labelNames: ['outcome'],
      buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2],
      registers: [registry],
    });
    for (const outcome of OUTCOMES) this.reviews.zero({ outcome });
  }

  probed(isReachable: boolean): void {
    this.reachable.set(Number(isReachable));
  }

  reviewed(outcome: Outcome, duration: number): void {
    this.reviews.observe({ outcome }, duration / SECOND);
  }
}
