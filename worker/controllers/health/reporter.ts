import { isEqual } from 'es-toolkit';
import pMap from 'p-map';
import { consumersOf } from '../../../client/restart/readers.js';
import type { Reader } from '../../../kube/api.js';
import { hasCode } from '../../../kube/errors.js';
import { writeHealth } from '../../../kube/health-report.js';
import { HISTORIES, PODS, type Resource } from '../../../kube/resources.js';
import { observe } from '../../../kube/restart/observation.js';
import { SECOND } from '../../../model/duration.js';
import { isUnrecorded, whyUnrecorded } from '../../../model/inspect/backlog.js';
import { healthOfConsumers, healthOfUndone, type RecordedSource } from '../../../model/inspect/source-health.js';
import { splitSource, type SourceId } from '../../../model/kube/reference.js';
import { protectedNamespaces } from '../../../model/policy/policy.js';
import { isAheadOfHistory, type ObservedSource } from '../../../model/restart/observation.js';
import { rolloutState } from '../../../model/restart/state.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { healthOf, REPORT_HEALTH, type Health } from '../../../model/source/health-report.js';
import { historyName } from '../../../model/source/history.js';
import type { Source } from '../../../model/source/source.js';
import { reportsHealth } from '../../options.js';
import { report, workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import type { Usage } from '../source/usage.js';

/** Time alone ends a soak, so a verdict that is not Healthy is judged again and again, from the cache. */
const LOOK_AGAIN = { Progressing: SECOND, AwaitingDeploy: SECOND, Degraded: 5 * SECOND };
/** Each write has Argo CD compare its whole application. */
const REWORD_AFTER = 10 * SECOND;
const UNREAD = healthOf('Healthy', 'Nothing needs restarting.');

/** Keeps a verdict on each ConfigMap in use. Without `--report-health`, it takes off those that are left. */
export class HealthReporter {
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly configMaps: Resource<Source>,
  ) {
    const { cache } = context;
    this.queue = workQueue(
      context,
      'health',
      4,
      (key) => this.reconcile(key),
      (key, error) => this.warnOfRefusal(key, error),
    );
    const add = (namespace: string, id: SourceId): void => {
      const { kind, name } = splitSource(id);
      if (kind === 'configmap') this.queue.add(`${namespace}/${name}`);
    };
    cache.of(configMaps).observe(({ namespace, id }) => add(namespace, id));
    if (!reportsHealth(context.flags)) return;
    cache.of(HISTORIES).subscribe(({ namespace, source }) => add(namespace, source));
    cache.of(PODS).subscribe(({ namespace, reads }, { before, after }) => {
      if (!before || !after) for (const { source } of reads) add(namespace, source);
    });
    usage.observe(({ namespace, reads }) => reads.forEach(({ source }) => add(namespace, source)));
  }

  private async reconcile(key: string): Promise<void> {
    const source = this.sourceOf(key);
    if (!source) return;
    const { api, cache, live } = this.context;
    const { namespace, id, report: stored } = source;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const isUsed = this.isUsed(source);
    if (!this.isWanted(source, isUsed)) return stored && writeHealth(api, source, undefined);

    // A first verdict does not wait for the edit's second to end: until it is there, the tools wait for none.
    const settlesIn = stored && !stored.health ? stored.settlesAt - Date.now() : 0;
    if (settlesIn > 0) return this.queue.add(key, settlesIn);
    if (!isUsed) return isEqual(stored?.health, UNREAD) ? undefined : writeHealth(api, source, UNREAD);
    if (!history) return;
    const observed = { id, source, history };
    if (isUnrecorded(observed))
      return stored
        ? undefined
        : writeHealth(api, source, healthOf('Progressing', whyUnrecorded(observed)?.message ?? ''));

    const began = performance.now();
    const health = await this.judge(cache, observed);
    if (health.status !== 'Healthy')
      this.queue.add(key, Math.max(LOOK_AGAIN[health.status], 10 * (performance.now() - began)));
    if (isNews(source, health)) {
      // A tool acts on these two at once, so they rest on the API server's own word.
      const isFinal = health.status === 'Healthy' || health.status === 'Degraded';
      const confirmed = isFinal && health.status !== stored?.health?.status ? await this.judge(live, observed) : health;
      if (isNews(source, confirmed)) await writeHealth(api, source, confirmed);
      else this.queue.add(key, SECOND);
    }
  }

  /** A verdict is on an edit. Once that has run, later trouble is for the workload's own health to tell. */
  private async judge(reader: Reader, observed: RecordedSource): Promise<Health> {
    const { health } = observed.source.report ?? {};
    return (
      healthOfUndone(observed, Date.now()) ??
      (health?.status === 'Healthy' ? health : healthOfConsumers(observed, await this.readConsumers(reader, observed)))
    );
  }

  private async readConsumers(reader: Reader, { id, source }: RecordedSource): Promise<RolloutState[]> {
    const { cache, timing } = this.context;
    const refs = await consumersOf({ reader: cache }, source.namespace, id);
    const observations = await pMap(refs, (ref) => observe({ ...this.context, reader }, ref), { concurrency: 8 });
    return observations.flatMap((one) =>
      one ? rolloutState({ ...one, sources: one.sources.map(byContent) }, { now: Date.now(), timing }) : [],
    );
  }

  private isUsed({ namespace, id }: Source): boolean {
    return !protectedNamespaces(this.context.systemNamespace).includes(namespace) && this.usage.isUsed(namespace, id);
  }

  /** No GitOps tool applies a ConfigMap that has an owner, and the owner may undo whatever is written on it. */
  private isWanted({ annotations, isOwned }: Source, isUsed: boolean): boolean {
    const asked = annotations[REPORT_HEALTH];
    return reportsHealth(this.context.flags) && (asked === 'true' || (asked !== 'false' && isUsed && !isOwned));
  }

  private sourceOf(key: string): Source | undefined {
    const [namespace = '', name = ''] = key.split('/');
    return this.context.cache.of(this.configMaps).get(namespace, name);
  }

  private warnOfRefusal(key: string, error: unknown): void {
    const source = this.sourceOf(key);
    if (!source || !hasCode(error, 400, 403, 422)) return;
    const { namespace, name, uid, id } = source;
    const remedy = reportsHealth(this.context.flags)
      ? `To do without: kubectl annotate ${id} -n ${namespace} ${REPORT_HEALTH}=false`
      : "To let it take the old one off, set the chart's reportHealth.cleanUp.";
    const message = `The worker may not write the health of ${id}, and Argo CD or Flux may wait for it. ${remedy}`;
    const about = { apiVersion: 'v1', kind: 'ConfigMap', namespace, name, uid };
    report(this.context, about, { type: 'Warning', reason: 'HealthNotReported', message });
  }
}

function isNews({ report: stored }: Source, { status, message }: Health): boolean {
  if (stored?.health?.status !== status) return true;
  return stored.health.message !== message && Date.now() >= stored.reportedAt + REWORD_AFTER;
}

/**
 * `wait` has no digest key, and takes any write for an edit until it is recorded. Going by that, the verdicts on two
 * sources of one workload would keep unsettling each other.
 */
function byContent(observed: ObservedSource): ObservedSource {
  const { source, history } = observed;
  if (!history || !source || source === 'unreadable' || isAheadOfHistory(observed)) return observed;
  return { ...observed, history: { ...history, sourceVersion: source.resourceVersion } };
}
