import { fingerprint } from '../../fingerprint.js';
import { nameOf } from '../../kube/object.js';
import { TEMPLATE_ANNOTATION } from '../../kube/pod.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { isServing, type Classification } from '../classify.js';
import { awaitChecks } from '../health/checks.js';
import { awaitHealth, isUnsound, replaceableUnreadyPods, unprovenPods } from '../health/replacements.js';
import { healthTimeout, wait, type NextStep, type RolloutState } from '../step.js';
import { brokenPods, describeCause, evict, suspectPods } from './batch.js';
import { strategyOf } from './limits.js';
import { isTooYoungToRaise } from './min-ready.js';
import { usesNativeUpdate } from './strategy.js';
import { isLoneDeployment, oldestPod, whySurgeIsStuck } from './surge.js';

/** The next step under the `rollout` strategy, or nothing while an update of the workload's own goes first. */
export function followNativeUpdate(state: RolloutState): NextStep | undefined {
  const { workload, record, revision, live } = state;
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
  return updating ? (giveUpSurge(state) ?? awaitChecks(state) ?? awaitHealth(state)) : annotate(state);
}

function isOurUpdate({ workload, record }: Classification): boolean {
  return record.active && record.stamp !== undefined && record.stamp.value === workload.templateAnnotation;
}

function giveUpSurge(state: RolloutState): NextStep | undefined {
  const cause = whySurgeIsStuck(state, healthTimeout(state));
  const old = oldestPod(state);
  if (!cause || !old || strategyOf(state) !== 'auto') return undefined;
  const message = `Evicting ${old.name} before its replacement starts, since ${cause}.`;
  return { action: { do: 'annotate', value: old.templateAnnotation, surgeFailed: true }, reason: 'Replacing', message };
}

/** Takes back a surge that is no longer wanted. Left alone, its pod would compete with the old one's replacement. */
export function withdrawSurge(state: RolloutState): NextStep | undefined {
  const { workload } = state;
  const old = oldestPod(state);
  if (
    !old ||
    !isOurUpdate(state) ||
    old.templateAnnotation === workload.templateAnnotation ||
    !isLoneDeployment(workload) ||
    usesNativeUpdate(state)
  )
    return undefined;
  const message = `Taking the surge back, to evict ${old.name} instead.`;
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
