import type { Api } from '../../kube/api.js';
import { HISTORIES, WORKLOADS } from '../../kube/resources.js';
import { historyManifest } from '../../model/history.js';
import { nameOf } from '../../model/object.js';
import { STAMP_ANNOTATION, type Pod } from '../../model/pod.js';
import { ownTrials } from '../../model/restart/gates.js';
import { isDown } from '../../model/restart/survey.js';
import { wait, type Decision, type Situation, type Step } from '../../model/restart/verdict.js';
import { command } from '../../model/status.js';
import { currentTrial } from '../../model/trial.js';
import type { Workload } from '../../model/workload.js';
import { deletePods, evictPod, evictPods, type Refusal } from '../eviction.js';
import { saveRecord } from './journal.js';
import type { Tools } from './tools.js';

/** Carries out a step, and returns the pods that it took away, or the refusal when it got none. */
export async function act(tools: Tools, situation: Situation, step: Step): Promise<Pod[] | Refusal> {
  const { api, meter } = tools;
  const { workload, record, revision } = situation;
  if (step.do !== 'delete') await stakeCanary(api, situation);
  switch (step.do) {
    case 'evict': {
      const { evicted, refusals } = await evictPods(api, step.pods, { stopAtRefusal: true });
      meter.evicted('evicted', evicted.length);
      meter.evicted('refused', refusals.length);
      return evicted.length > 0 ? evicted : (refusals[0] ?? []);
    }
    case 'delete':
      await deletePods(api, step.pods);
      meter.evicted('deleted', step.pods.length);
      return step.pods;
    case 'stamp':
      // Noted only afterwards: a note without a stamp would look like another controller's revert.
      await stampTemplate(api, workload, step.value);
      await saveRecord(tools, record, { ...record, stamp: { revision, value: step.value } });
      return [];
    default:
      return [];
  }
}

/** Fails with a conflict if another canary has been chosen since the look. */
async function stakeCanary(api: Api, situation: Situation): Promise<void> {
  for (const history of ownTrials(situation)) {
    const { canary, ...rest } = currentTrial(history);
    const trial = { ...rest, canary: canary && { ...canary, triedAt: new Date().toISOString() } };
    await api.save(HISTORIES, history, historyManifest({ ...history, trial }));
  }
}

/** Applying without the annotation removes it. The UID keeps the request from reaching a successor. */
async function stampTemplate(api: Api, workload: Workload, value: string | undefined): Promise<void> {
  const { apiVersion, kind, namespace, name, uid } = workload;
  const resource = WORKLOADS.find((one) => one.kind === kind);
  if (!resource) throw new Error(`${kind} has no native rolling update`);
  const spec = value && { template: { metadata: { annotations: { [STAMP_ANNOTATION]: value } } } };
  await api.apply(resource, workload, { apiVersion, kind, metadata: { namespace, name, uid }, spec });
}

/** Asks, without evicting, whether any of the batch could go. Broken pods come first and serving ones last. */
export async function probe(api: Api, step: Step): Promise<Refusal | undefined> {
  if (step.do !== 'evict') return undefined;
  let refusal: Refusal | undefined;
  for (const pod of new Set([...step.pods.slice(0, 1), ...step.pods.slice(-1)])) {
    refusal = await evictPod(api, pod, true);
    if (!refusal) break;
  }
  return refusal;
}

export function blocked(situation: Situation, { pod, reason, detail }: Refusal): Decision {
  const yolo = command('yolo', nameOf(situation.workload), pod.namespace);
  if (reason === 'OverlappingBudgets') {
    const message = `More than one PodDisruptionBudget covers ${pod.name}, so Kubernetes refuses to evict it.`;
    return wait(reason, `${message} Leave only one, or skip them with: ${yolo}`);
  }
  const remedy = isDown(situation, pod)
    ? `That keeps even the unready pod ${pod.name} from being replaced. Set unhealthyPodEvictionPolicy: AlwaysAllow`
    : 'Relax the budget';
  return wait(reason, `${detail.replace(/\.$/, '')}. ${remedy}, or skip it with: ${yolo}`);
}
