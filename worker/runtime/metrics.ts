import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Meter } from '../../activities/meter.js';
import type { Cache } from '../../kube/cache.js';
import { HISTORIES, PODS, RECORDS, STAGED_CHANGES } from '../../kube/resources.js';
import { ownerOf } from '../../kube/restart/owners.js';
import { badEditOf, repeatedFailures } from '../../model/change/summary.js';
import { SECOND } from '../../model/duration.js';
import { nameOf } from '../../model/kube/object.js';
import { isLive } from '../../model/kube/pod.js';
import { failingPods, hasStoppedMidway, isStuck } from '../../model/restart/health/halted.js';
import { workloadOf, type RestartRecord } from '../../model/restart/record/record.js';
import { undoneBy } from '../../model/rollback/undo.js';
import { isPinned, pinnedPods, type History } from '../../model/source/history.js';
import type { StagedChange } from '../../model/source/staged-change.js';
import { isOver, isStageWait, phaseOf, PHASES, type Reason } from '../../model/status/status.js';
import { workloadKey } from '../../model/workload/workload.js';

const OPEN_PHASES = PHASES.filter((phase) => !isOver(phase) && phase !== 'Pending');
const KINDS = ['restart', 'refresh', 'apply'];
const WORKLOAD = ['namespace', 'workload'];
const SOURCE = ['namespace', 'source'];

type Sample = [labels: Record<string, string>, value: number];

/** A workload has series of its own only while it is in trouble, so their number does not grow with the cluster. */
export class Metrics implements Meter {
  readonly registry = new Registry();
  private readonly registers = [this.registry];
  private readonly rollouts = this.counter('rollouts_total', 'Rollouts that ended', ['kind', 'outcome']);
  private readonly evictions = this.counter('evictions_total', 'Requests to take a pod away', ['result']);
  private readonly undos = this.counter('undos_total', 'Automatic undos of a source', ['result']);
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
    for (const result of ['restored', 'refused', 'inDoubt', 'overtaken']) this.undos.inc({ result }, 0);
  }

  ended(kind: string, reason: Reason, duration: number): void {
    this.rollouts.inc({ kind, outcome: phaseOf(reason) });
    this.durations.observe({ kind }, duration / SECOND);
  }

  evicted(result: string, pods: number): void {
    this.evictions.inc({ result }, pods);
  }

  undid(result: string): void {
    this.undos.inc({ result });
  }

  watchFailed(resource: string): void {
    this.watchErrors.inc({ resource });
  }

  /** Adds the gauges, which are read from the cache at each scrape. Every replica reports the whole cluster. */
  observe(cache: Cache, isLeader: () => boolean): void {
    for (const { resource } of cache.all()) this.watchErrors.inc({ resource: resource.plural }, 0);
    const records = cache.of(RECORDS);
    this.gauge('leader', 'Whether this replica records changes and starts rollouts', [], () => [
      [{}, Number(isLeader())],
    ]);
    this.gauge('watch_up', 'Whether the watch is working', ['resource'], () =>
      cache.all().map((one) => [{ resource: one.resource.plural }, Number(one.healthy)]),
    );
    this.gauge('stale_pods', 'Pods that run on an earlier config, excluded ones included', [], () => [
      [{}, new Set(cache.of(HISTORIES).list().flatMap(pinnedPods)).size],
    ]);
    this.gauge('source_stale_pods', 'The same, for each source that has any', SOURCE, () =>
      cache
        .of(HISTORIES)
        .list()
        .flatMap((history) => staleSample(cache, history)),
    );
    this.gauge('undone_source', 'A source whose last edit was undone or withdrawn', SOURCE, () =>
      cache.of(HISTORIES).list().flatMap(undoneSample),
    );
    this.gauge(
      'stuck_staged_change',
      'A staged change that needs a person',
      ['source', 'change', 'phase', 'reason'],
      () => cache.of(STAGED_CHANGES).list().flatMap(stagedSample),
    );
    this.gauge('restarts', 'Pod rollouts now in each phase', ['phase'], () => {
      const phases = records.list().map(({ status }) => status?.phase);
      return OPEN_PHASES.map((phase) => [{ phase }, phases.filter((one) => one === phase).length]);
    });
    this.gauge('stuck_restart', 'A pod rollout that needs a person', [...WORKLOAD, 'phase', 'reason'], () =>
      records.list().flatMap(stuckSample),
    );
    this.gauge('failing_pods', 'Pods that fail after a rollout that stopped midway', WORKLOAD, async () => {
      return [...(await countFailingPods(cache))].map(([record, pods]): Sample => [labelsOf(record), pods]);
    });
    this.gauge(
      'repeated_failure',
      'A workload that fails on an edit for which another raises the alert',
      WORKLOAD,
      async () => {
        const failing = await countFailingPods(cache);
        const troubled = records.list().filter((record) => badEditOf(record) !== undefined || failing.has(record));
        return repeatedFailures(troubled).map((record): Sample => [labelsOf(record), 1]);
      },
    );
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `rollkeeper_${name}`, help, labelNames, registers: this.registers });
  }

  private gauge(name: string, help: string, labelNames: string[], read: () => Sample[] | Promise<Sample[]>): void {
    new Gauge({
      name: `rollkeeper_${name}`,
      help,
      labelNames,
      registers: this.registers,
      async collect() {
        const samples = await read();
        this.reset();
        for (const [labels, value] of samples) this.set(labels, value);
      },
    });
  }
}

function labelsOf({ namespace, workload }: RestartRecord): Record<string, string> {
  return { namespace, workload: nameOf(workload) };
}

function stuckSample(record: RestartRecord): Sample[] {
  const { status } = record;
  // Its staged change has one series for all its namespaces.
  return status && isStuck(status) && !isStageWait(status.reason)
    ? [[{ ...labelsOf(record), phase: status.phase, reason: status.reason }, 1]]
    : [];
}

/** A pin outlasts its pod by some seconds. */
function staleSample(cache: Cache, history: History): Sample[] {
  const { namespace, source, pins } = history;
  const pods = pins.length > 0 ? cache.of(PODS).list(namespace) : [];
  const { length } = pods.filter((pod) => isLive(pod) && isPinned(history, pod.uid));
  return length > 0 ? [[{ namespace, source }, length]] : [];
}

function undoneSample({ namespace, source, revisionLog, versions }: History): Sample[] {
  return (versions?.withdrawal ?? (revisionLog && undoneBy(revisionLog))) ? [[{ namespace, source }, 1]] : [];
}

function stagedSample({ source, name, status }: StagedChange): Sample[] {
  return status && isStuck(status) ? [[{ source, change: name, phase: status.phase, reason: status.reason }, 1]] : [];
}

/** It asks nothing of the API server, so that a scrape works while that is down. */
async function countFailingPods(cache: Cache): Promise<Map<RestartRecord, number>> {
  const counts = new Map<RestartRecord, number>();
  for (const record of cache.of(RECORDS).list().filter(hasStoppedMidway)) {
    const failing = failingPods(record, cache.of(PODS).list(record.namespace), Date.now());
    const owners = await Promise.all(failing.map((pod) => ownerOf(cache, pod)));
    const { length } = owners.filter((owner) => owner && workloadKey(owner) === workloadKey(workloadOf(record)));
    if (length > 0) counts.set(record, length);
  }
  return counts;
}
