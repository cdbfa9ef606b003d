import type { Reader } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { BUDGETS, CONFIGS, HISTORIES, NAMESPACES, PODS, RECORDS } from '../../kube/resources.js';
import { distinctWorkloads } from '../../kube/restart/consumers.js';
import { readPolicy, readSource } from '../../kube/restart/observation.js';
import { ownerOf } from '../../kube/restart/owners.js';
import { saveHistory } from '../../kube/restart/store.js';
import { readStates } from '../../kube/rollback/failures.js';
import { followCanary, judgeCanary } from '../../model/change/canary.js';
import { MINUTE, SECOND } from '../../model/duration.js';
import { fingerprint } from '../../model/fingerprint.js';
import type { Named } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import { canaryFor } from '../../model/policy/canary.js';
import { historyName, pinnedPods, type History } from '../../model/source/history.js';
import { canaryStatusOf, canaryStatusSchema, isCanary, type CanaryStatus } from '../../model/source/trial.js';
import { workQueue, type ControllerContext } from './context.js';
import type { Usage } from './source/usage.js';

/** Events about one change come in bursts. */
const GATHER = 100;
/** Only time tells that a canary has soaked, is overdue or has recovered. Judging reads the cache alone. */
const JUDGE_AGAIN = { running: SECOND, failed: 5 * SECOND, waiting: MINUTE };

/** Chooses a canary for each change that needs one, and writes the verdict on it into the source's history. */
export function judgeCanaries(context: ControllerContext, usage: Usage): void {
  const { api, cache } = context;
  // One at a time, so that each choice knows of those before it.
  const queue = workQueue(context, 'canaries', 1, async (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const cached = cache.of(HISTORIES).get(namespace, name);
    if (!cached || !needsCanary(cached) || !(await isSwitchedOn(context, cached))) return;
    const hint = await judge(cached, cache);
    const { failure, triedAt } = hint.trial.canary ?? {};
    if (hint.isAwaited) queue.add(key, JUDGE_AGAIN[failure ? 'failed' : triedAt ? 'running' : 'waiting']);
    if (isSame(hint.trial, canaryStatusOf(cached))) return;

    // The history is read before the canary, so the write fails if the canary has acted since.
    const history = await api.get(HISTORIES, namespace, name);
    if (!history || !needsCanary(history)) return;
    const { trial } = await judge(history, api);
    if (!isSame(trial, canaryStatusOf(history))) await saveHistory(api, { ...history, trial }).catch(ignore(409));
  });

  /** The canary is read through `reader`, and the other consumers from the cache. */
  async function judge(history: History, reader: Reader): Promise<{ trial: CanaryStatus; isAwaited: boolean }> {
    const canary = history.trial?.canary && { ...history.trial.canary, namespace: history.namespace };
    const [subject] = await readStates(context, reader, canary ? [canary] : [], history);
    const undecided = subject && followCanary(history, subject);
    if (undecided) return { trial: undecided, isAwaited: true };

    const pods = pinnedPods(history).flatMap((uid) => usage.pod(uid) ?? []);
    const others = distinctWorkloads(await Promise.all(pods.map((pod) => ownerOf(cache, pod)))).filter(
      (ref) => !canary || !isCanary(canary, ref),
    );
    const states = await readStates(context, cache, others, history);
    const consumers = subject ? [subject, ...states] : states;
    return {
      trial: judgeCanary(history, consumers),
      isAwaited: consumers.some(({ stale, record, revision }) => stale.length > 0 && record.cancelled !== revision),
    };
  }

  const consider = (history: History, delay = GATHER): void => {
    if (needsCanary(history)) queue.add(`${history.namespace}/${history.name}`, delay);
  };
  const considerSource = (namespace: string, source: SourceId): void => {
    const history = cache.of(HISTORIES).get(namespace, historyName(source));
    if (history) consider(history);
  };
  const considerAll = (namespace = ''): void => {
    for (const history of cache.of(HISTORIES).list(namespace)) consider(history);
  };
  cache.of(HISTORIES).observe((history) => consider(history, 0));
  cache.of(CONFIGS).subscribe(() => considerAll());
  cache.of(NAMESPACES).subscribe(({ name }) => considerAll(name));
  for (const resource of Object.values(context.sources))
    cache.of(resource).subscribe(({ namespace, id }) => considerSource(namespace, id));
  for (const kind of [RECORDS, BUDGETS]) cache.of<Named>(kind).subscribe(({ namespace }) => considerAll(namespace));
  cache.of(PODS).subscribe(({ namespace, reads }) => {
    for (const { source } of reads) considerSource(namespace, source);
  });
}

async function isSwitchedOn(context: ControllerContext, { namespace, source }: History): Promise<boolean> {
  const readers = { ...context, reader: context.cache };
  const policy = await readPolicy(readers);
  const namespaceAnnotations = context.cache.of(NAMESPACES).get('', namespace)?.annotations ?? {};
  const sources = [await readSource(readers, namespace, source)];
  return !policy.yolo && canaryFor({ policy, namespaceAnnotations, sources }, source).enabled;
}

function needsCanary(history: History): boolean {
  return history.pins.length > 0 && !canaryStatusOf(history).passed;
}

function isSame(a: CanaryStatus, b: CanaryStatus): boolean {
  return fingerprint(canaryStatusSchema.parse(a)) === fingerprint(canaryStatusSchema.parse(b));
}
