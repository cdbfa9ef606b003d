/** Chooses the canary of a change, judges it, and writes the verdict into the source's history. */
import pLimit from 'p-limit';
import { retryConflicts } from '../../kube/api.js';
import { HISTORIES, NAMESPACES } from '../../kube/resources.js';
import { ownersOfPinned } from '../../kube/restart/consumers.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy, readSource } from '../../kube/restart/observation.js';
import { saveHistory } from '../../kube/restart/store.js';
import { readStates } from '../../kube/rollback/failures.js';
import { canaryWait, followCanary, judgeCanary } from '../../model/change/canary.js';
import { fingerprint } from '../../model/fingerprint.js';
import type { SourceId } from '../../model/kube/reference.js';
import { canaryFor } from '../../model/policy/canary.js';
import type { RolloutState } from '../../model/restart/step.js';
import { titleOfWait } from '../../model/restart/timeline.js';
import { historyName, type History } from '../../model/source/history.js';
import { canaryStatusOf, canaryStatusSchema, needsCanary, type CanaryStatus } from '../../model/source/trial.js';
import { workloadKey } from '../../model/workload/workload.js';
import { statusOfError } from '../errors.js';

export interface CanaryWait {
  title: string;
  /** With none, only news of the canary ends it. */
  timeout?: number;
  /** The API server stood in the way. */
  hasFailed?: boolean;
}

/** One at a time, so that each choice knows of those before it: one pod can be the canary of several changes. */
const inTurn = pLimit(1);

/** Where canaries are on, it asks the API server, since the workloads wait for this and nothing would wake it twice. */
export async function findTrial(
  context: ClusterContext,
  namespace: string,
  source: SourceId,
): Promise<'unchosen' | 'chosen' | undefined> {
  const { cache, live } = context;
  const readers = { ...context, reader: cache };
  const [policy, observed] = await Promise.all([readPolicy(readers), readSource(readers, namespace, source)]);
  const namespaceAnnotations = cache.of(NAMESPACES).get('', namespace)?.annotations ?? {};
  if (policy.yolo || !canaryFor({ policy, namespaceAnnotations, sources: [observed] }, source).enabled)
    return undefined;
  const history = await live.get(HISTORIES, namespace, historyName(source)).catch(() => observed.history);
  if (!history || !needsCanary(history)) return undefined;
  return canaryStatusOf(history).canary ? 'chosen' : 'unchosen';
}

export function tryOnCanary(
  context: ClusterContext,
  namespace: string,
  source: SourceId,
): Promise<CanaryWait | undefined> {
  return retryConflicts(async () => {
    // The history is read before the canary, so the write fails if the canary has acted since.
    const history = await context.api.get(HISTORIES, namespace, historyName(source));
    if (!history || !needsCanary(history)) return undefined;
    const canary = history.trial?.canary;
    const [subject] = await readStates(context, context.live, canary ? [{ ...canary, namespace }] : [], history);
    const undecided = subject && followCanary(history, subject);
    const trial = await (undecided
      ? save(context, history, undecided)
      : inTurn(() => choose(context, history, subject)));
    if (trial.passed) return undefined;
    const { title, until } = canaryWait({ ...history, trial }, undecided && subject);
    return { title, timeout: until === Infinity ? undefined : until - Date.now() };
  }).catch((error: unknown) => ({ title: titleOfWait(statusOfError(error).reason), hasFailed: true }));
}

/** The other consumers come from the cache. */
async function choose(context: ClusterContext, history: History, subject?: RolloutState): Promise<CanaryStatus> {
  const { cache } = context;
  const owners = await ownersOfPinned(cache, history);
  const refs = owners.filter((ref) => !subject || workloadKey(ref) !== workloadKey(subject.workload));
  const others = await readStates(context, cache, refs, history);
  return save(context, history, judgeCanary(history, subject ? [subject, ...others] : others));
}

async function save({ api }: ClusterContext, history: History, trial: CanaryStatus): Promise<CanaryStatus> {
  const [before, after] = [canaryStatusOf(history), trial].map((one) => fingerprint(canaryStatusSchema.parse(one)));
  if (before !== after) await saveHistory(api, { ...history, trial });
  return trial;
}
