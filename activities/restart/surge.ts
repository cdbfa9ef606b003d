/** The two writes of a surge. Each moves a pod from one controller to another in a single patch. */
import { Api, retryConflicts } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import { saveRecord } from '../../kube/restart/store.js';
import type { Owner } from '../../model/kube/object.js';
import { RELEASED, RELEASED_FROM, TEMPLATE_HASH, type Pod } from '../../model/kube/pod.js';
import type { RolloutState } from '../../model/restart/step.js';
import { displacedBy, podsToPutBack } from '../../model/restart/strategies/put-back.js';
import { isSurgeStuck, purposeOfSurge } from '../../model/restart/strategies/surge.js';
import type { Dependencies } from './dependencies.js';
import { readRollout, type RestartRef } from './read.js';

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';
const LOWEST_COST = String(-(2 ** 31));

/** The Deployment becomes its controller, so that budgets count it, a drain may take it, and it goes with its owner. */
export async function releasePods(api: Api, state: RolloutState, pods: readonly Pod[]): Promise<void> {
  const { apiVersion, kind, name, uid } = state.workload;
  for (const pod of pods) {
    const { owner, labels } = pod;
    await movePod(
      api,
      pod,
      { apiVersion, kind, name, uid },
      {
        labels: { [TEMPLATE_HASH]: null, [RELEASED]: purposeOfSurge(state) },
        annotations: { [RELEASED_FROM]: [owner?.name, owner?.uid, labels[TEMPLATE_HASH]].join(' ') },
      },
    );
  }
}

/** Ends a surge that is no longer wanted. The ReplicaSet then has pods too many, and deletes the cheapest. */
export function putBack(deps: Dependencies, ref: RestartRef): Promise<void> {
  const { api } = deps;
  return retryConflicts(async () => {
    const state = await readRollout(deps, ref, 'live');
    const pods = state ? podsToPutBack(state) : [];
    if (!state || pods.length === 0) return;
    if (isSurgeStuck(state)) await saveRecord(api, state.stored, { ...state.stored, surgeFailed: state.revision });
    for (const pod of displacedBy(state, pods))
      await api.merge(PODS, pod, { metadata: { annotations: { [DELETION_COST]: LOWEST_COST } } }).catch(ignore(404));
    for (const pod of pods) {
      const { name, uid, hash } = pod.release?.replicaSet ?? {};
      await movePod(
        api,
        pod,
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid },
        {
          labels: { [TEMPLATE_HASH]: hash, [RELEASED]: null },
          annotations: { [RELEASED_FROM]: null },
        },
      );
    }
  });
}

async function movePod(api: Api, pod: Pod, controller: Partial<Owner>, marks: object): Promise<void> {
  const ownerReferences = [
    { $patch: 'delete', uid: pod.owner?.uid },
    { ...controller, controller: true },
  ];
  await api.strategicMerge(PODS, pod, { metadata: { ...marks, ownerReferences } }).catch(ignore(404));
}
