import pMap from 'p-map';
import type { Api } from '../kube/api.js';
import { KubeError } from '../kube/errors.js';
import { metadataOf, pathOf, PODS } from '../kube/resources.js';
import type { Pod } from '../model/kube/pod.js';
import type { Refusal } from '../model/restart/strategies/refusal.js';
import { adapterFor } from '../model/workload/adapters/index.js';
import { statusOfError } from './errors.js';

const CONCURRENCY = 16;

/** Evicts exactly this pod. One that is already gone counts as evicted. */
async function evictPod(api: Api, pod: Pod): Promise<Refusal | undefined> {
  const { namespace, name, uid } = pod;
  // The budget is charged before the UID is checked, so a successor under the same name must be ruled out first.
  const { hasUniquePodNames } = adapterFor(pod.owner);
  if (!hasUniquePodNames && (await api.get(metadataOf(PODS), namespace, name))?.uid !== uid) return undefined;

  const deleteOptions = { preconditions: { uid } };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions };
  try {
    await api.transport.json({ method: 'POST', path: `${pathOf(PODS, namespace, name)}/eviction`, body });
    return undefined;
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    if (error.isWebhookDenial) return { pod, reason: 'EvictionDenied', detail: error.message };
    if (error.message.includes('ValidatingAdmissionPolicy'))
      return { pod, reason: 'Refused', detail: statusOfError(error).message };
    if (error.code === 404 || error.code === 409) return undefined;
    const budget = error.causes.find(({ reason }) => reason === 'DisruptionBudget');
    if (budget) return { pod, reason: 'DisruptionBudget', detail: budget.message };
    if (error.message.includes('more than one PodDisruptionBudget'))
      return { pod, reason: 'OverlappingBudgets', detail: error.message };
    throw error;
  }
}

/**
 * Pods that share a budget need not all be tried: `stopAtRefusal` leaves the rest alone once it is spent.
 * `pastBudgets` deletes a pod that only a budget protects. Webhooks are asked before budgets, and so keep their say.
 */
export async function evictPods(
  api: Api,
  pods: readonly Pod[],
  { stopAtRefusal, pastBudgets }: { stopAtRefusal: boolean; pastBudgets?: boolean },
): Promise<{ evicted: Pod[]; refusals: Refusal[] }> {
  const evicted: Pod[] = [];
  const refusals: Refusal[] = [];
  await settle(pods, async (pod) => {
    if (stopAtRefusal && refusals.length > 0) return;
    const refusal = await evictPod(api, pod);
    const isPassed =
      pastBudgets && (refusal?.reason === 'DisruptionBudget' || refusal?.reason === 'OverlappingBudgets');
    if (isPassed) await deletePods(api, [pod]);
    if (refusal && !isPassed) refusals.push(refusal);
    else evicted.push(pod);
  });
  return { evicted, refusals };
}

/** Goes past budgets, which only a person may ask for. */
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
