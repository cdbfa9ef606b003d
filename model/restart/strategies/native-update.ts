import { fingerprint } from '../../fingerprint.js';
import { nameOf } from '../../kube/object.js';
import { TEMPLATE_ANNOTATION, type Pod } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { isServing, type Classification } from '../classify.js';
import { awaitChecks } from '../health/checks.js';
import { awaitHealth, isUnsound, replaceableUnreadyPods, unprovenPods } from '../health/replacements.js';
import { followsUpdate } from '../others-updates.js';
import { wait, type NextStep, type RolloutState } from '../step.js';
import { aboveFloor, brokenPods, describeCause, evict, suspectPods } from './batch.js';
import { isTooYoungToRaise } from './min-ready.js';
import { isOurUpdate, usesNativeUpdate } from './strategy.js';
import { isLoneDeployment } from './surge.js';

/** The next step under the `rollout` strategy, or nothing while an update of the workload's own goes first. */
export function followNativeUpdate(state: RolloutState): NextStep | undefined {
  const { workload, record, revision, live } = state;
  if (followsUpdate(state)) return guardUpdate(state);
  const updating = hasPendingTemplate(workload, live);
  if (record.stamp?.revision !== revision) {
    const isOursOrFailing = isOurUpdate(state) || brokenPods(state).length + suspectPods(state).length > 0;
    return updating && !isOursOrFailing ? undefined : annotate(state);
  }
  if (record.stamp.value !== workload.templateAnnotation) {
    return wait(
      'Reverted',
      `${TEMPLATE_ANNOTATION} on ${nameOf(workload)} was put back, as kubectl rollout undo or a GitOps tool does, and ` +
        'Rollkeeper will not fight that. It does not undo the config, which new pods still read: undo the edit if ' +
        'it is bad. To roll it out, make the tool leave that annotation alone and restart by hand, or set ' +
        'autoapply.io/strategy: evict.',
    );
  }
  const stuck = adapterFor(workload).waitsForBrokenPods && workload.observed ? replaceableUnreadyPods(state) : [];
  if (stuck.length > 0) return evict(state, stuck);
  return updating ? (awaitChecks(state) ?? awaitHealth(state)) : annotate(state);
}

/** Someone else's update goes at its own pace. After a fix, the pods that it would keep or wait for are replaced. */
function guardUpdate(state: RolloutState): NextStep {
  const { workload, outdated } = state;
  const isKept = (pod: Pod): boolean => adapterFor(workload).waitsForBrokenPods === true || !outdated.includes(pod);
  const failed = workload.observed ? [...replaceableUnreadyPods(state), ...suspectPods(state)].filter(isKept) : [];
  const batch = aboveFloor(state, failed);
  return batch.length > 0 ? evict(state, batch) : (awaitChecks(state) ?? awaitHealth(state));
}

/** Takes back the native update of an only pod, once that is to be evicted. Left alone, its pod would compete with the old one's replacement. */
export function withdrawUpdate(state: RolloutState): NextStep | undefined {
  const { workload, live } = state;
  const old = live.find((pod) => pod.templateAnnotation !== workload.templateAnnotation);
  if (!old || !isOurUpdate(state) || !isLoneDeployment(workload) || usesNativeUpdate(state)) return undefined;
  const message = `Taking the native update back, to evict ${old.name} instead.`;
  return { action: { do: 'annotate', value: old.templateAnnotation }, reason: 'Replacing', message };
}

function annotate(state: RolloutState): NextStep {
  const hasFailed = unprovenPods(state).some((pod) => isUnsound(state, pod));
  if (hasFailed || isTooYoungToRaise(state)) return awaitHealth(state);
  const message = `Starting a native rolling update ${describeCause(state)}.`;
  return { action: { do: 'annotate', value: annotationValue(state) }, reason: 'Replacing', message };
}

function annotationValue(state: Classification): string | undefined {
  const { stale, upToDate, revision } = state;
  const isOnStalePod = (value: string | undefined): boolean => stale.some((pod) => pod.templateAnnotation === value);
  // After an undo the old pods are right again. Going back to their template removes only the others.
  const survivor = upToDate.find((pod) => isServing(state, pod));
  if (survivor && !isOnStalePod(survivor.templateAnnotation)) return survivor.templateAnnotation;
  return isOnStalePod(revision) ? fingerprint([revision, stale.map(({ uid }) => uid).sort()]) : revision;
}
