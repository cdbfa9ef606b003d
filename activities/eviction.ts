import pMap from 'p-map';
import type { Api } from '../kube/api.js';
import { hasCode, KubeError } from '../kube/errors.js';
import { metadataOf, pathOf, PODS } from '../kube/resources.js';
import type { Pod } from '../model/pod.js';

/** The API server will not let this pod go for now. `detail` is in its own words, which name the budget. */
export interface Refusal {
  pod: Pod;
  reason: 'DisruptionBudget' | 'OverlappingBudgets';
  detail: string;
}

const CONCURRENCY = 16;

/** Evicts exactly this pod. One that is already gone counts as evicted. */
export async function evictPod(api: Api, pod: Pod, dryRun = false): Promise<Refusal | undefined> {
  const { namespace, name, uid } = pod;
  // The budget is charged before the UID is checked, so a successor under the same name must be ruled out first.
  const nameIsUnique = pod.owner?.kind === 'ReplicaSet' || pod.owner?.kind === 'DaemonSet';
  if (!nameIsUnique && (await api.get(metadataOf(PODS), namespace, name))?.uid !== uid) return undefined;

  const deleteOptions = { preconditions: { uid }, dryRun: dryRun ? ['All'] : undefined };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions };
  try {
    await api.transport.json({ method: 'POST', path: `${pathOf(PODS, namespace, name)}/eviction`, body });
    return undefined;
  } catch (error) {
    if (hasCode(error, 404, 409)) return undefined;
    if (!(error instanceof KubeError)) throw error;
    const budget = error.causes.find(({ reason }) => reason === 'DisruptionBudget');
    if (budget) return { pod, reason: 'DisruptionBudget', detail: budget.message };
    if (error.message.includes('more than one PodDisruptionBudget'))
      return { pod, reason: 'OverlappingBudgets', detail: error.message };
    throw error;
  }
}

/** Pods that share a budget need not all be tried: `stopAtRefusal` leaves the rest alone once it is spent. */
export async function evictPods(
  api: Api,
  pods: readonly Pod[],
  { stopAtRefusal }: { stopAtRefusal: boolean },
): Promise<{ evicted: Pod[]; refusals: Refusal[] }> {
  const evicted: Pod[] = [];
  const refusals: Refusal[] = [];
  await settle(pods, async (pod) => {
    if (stopAtRefusal && refusals.length > 0) return;
    const refusal = await evictPod(api, pod);
    if (refusal) refusals.push(refusal);
    else evicted.push(pod);
  });
  return { evicted, refusals };
}

/** Goes past budgets: for yolo only. */
export async function deletePods(api: Api, pods: readonly Pod[]): Promise<void> {
  await settle(pods, (pod) => api.delete(PODS, pod, { preconditions: { uid: pod.uid } }));
}

/** After an error, starts no further request, and throws only when those under way have ended. */
async function settle(pods: readonly Pod[], act: (pod: Pod) => Promise<unknown>): Promise<void> {
  const errors: unknown[] = [];
  const attempt = async (pod: Pod): Promise<void> => {
    if (errors.length === 0) await act(pod).catch((error: unknown) => errors.push(error));
  };
  await pMap(pods, attempt, { concurrency: CONCURRENCY });
  if (errors.length > 0) throw errors[0];
}
