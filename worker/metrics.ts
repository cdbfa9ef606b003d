import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Meter } from '../activities/meter.js';
import type { Cache } from '../kube/cache.js';
import { HISTORIES, RECORDS } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import { pinnedPods } from '../model/history.js';
import { isOver, PHASES, phaseOf, type Reason } from '../model/status.js';

const OPEN_PHASES = PHASES.filter((phase) => !isOver(phase) && phase !== 'Pending');
const KINDS = ['restart', 'refresh', 'apply'];

/** Every label takes its values from a closed set, so the number of series does not grow with the cluster. */
export class Metrics implements Meter {
  readonly registry = new Registry();
  private readonly registers = [this.registry];
  private readonly rollouts = this.counter('rollouts_total', 'Rollouts that ended', ['kind', 'outcome']);
  private readonly evictions = this.counter('evictions_total', 'Requests to take a pod away', ['result']);
  private readonly watchErrors = this.counter('watch_errors_total', 'Watches that broke or fell silent', ['resource']);
  private readonly durations = new Histogram({
    name: 'rollkeeper_rollout_duration_seconds',
    help: 'Time from the start of a rollout to its end',
    labelNames: ['kind'],
    buckets: [1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600],
    registers: this.registers,
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    // A series that first appears at 1 shows no increase, and would raise no alert.
    for (const kind of KINDS) {
      this.durations.zero({ kind });
      for (const outcome of PHASES.filter(isOver)) this.rollouts.inc({ kind, outcome }, 0);
    }
    for (const result of ['evicted', 'refused', 'deleted']) this.evictions.inc({ result }, 0);
  }

  ended(kind: string, reason: Reason, duration: number): void {
    this.rollouts.inc({ kind, outcome: phaseOf(reason) });
    this.durations.observe({ kind }, duration / SECOND);
  }

  evicted(result: string, pods: number): void {
    this.evictions.inc({ result }, pods);
  }

  watchFailed(resource: string): void {
    this.watchErrors.inc({ resource });
  }

  /** Adds the gauges, which are read from the cache at each scrape. Every replica reports the whole cluster. */
  observe(cache: Cache, isLeader: () => boolean): void {
    for (const { resource } of cache.all()) this.watchErrors.inc({ resource: resource.plural }, 0);
    this.gauge('leader', 'Whether this replica records changes and starts rollouts', '', () => [
      ['', Number(isLeader())],
    ]);
    this.gauge('watch_up', 'Whether the watch is working', 'resource', () =>
      cache.all().map((one) => [one.resource.plural, Number(one.healthy)]),
    );
    this.gauge('stale_pods', 'Pods that run on an earlier config, excluded ones included', '', () => [
      ['', new Set(cache.of(HISTORIES).list().flatMap(pinnedPods)).size],
    ]);
    this.gauge('restarts', 'Pod rollouts now in each phase', 'phase', () => {
      const records = cache.of(RECORDS).list();
      return OPEN_PHASES.map((phase) => [phase, records.filter(({ status }) => status?.phase === phase).length]);
    });
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `rollkeeper_${name}`, help, labelNames, registers: this.registers });
  }

  private gauge(name: string, help: string, label: string, read: () => [label: string, value: number][]): void {
    new Gauge({
      name: `rollkeeper_${name}`,
      help,
      labelNames: label ? [label] : [],
      registers: this.registers,
      collect() {
        for (const [text, value] of read()) this.set(label ? { [label]: text } : {}, value);
      },
    });
  }
}
