import { fingerprint } from '../fingerprint.js';
import { nameOf } from '../object.js';
import { STAMP_ANNOTATION } from '../pod.js';
import { whyExcluded } from '../policy.js';
import { hasPendingTemplate } from '../workload.js';
import { brokenPods, describeCause, evict } from './batch.js';
import { awaitHealth, isSettled } from './health.js';
import { isDown, type Survey } from './survey.js';
import { wait, type Decision, type Situation } from './verdict.js';

/** Whether to restart through the workload's own rolling update, by stamping its pod template. */
export function usesStamp({ workload, live, policy }: Survey): boolean {
  const { strategy } = workload.settings;
  // The update must reach every pod, and no pod that is excluded.
  const reachesAll = workload.updates !== undefined && workload.updates !== 'OnDelete' && workload.partition === 0;
  if (strategy === 'evict' || !reachesAll || live.some((pod) => whyExcluded(pod, policy))) return false;
  const isLoneDeployment = workload.kind === 'Deployment' && workload.desired === 1 && !workload.owner;
  return strategy === 'rollout' || (isLoneDeployment && workload.updates === 'RollingUpdate');
}

/** The next step under the `rollout` strategy, or nothing once the native update is done. */
export function followStamp(situation: Situation): Decision | undefined {
  const { workload, record, revision, stale, live } = situation;
  const updating = hasPendingTemplate(workload, live);
  if (stale.length === 0) return updating || !isSettled(situation) ? awaitHealth(situation) : undefined;

  const broken = brokenPods(situation);
  if (record.stamp?.revision !== revision) return updating && broken.length === 0 ? undefined : stamp(situation);
  if (record.stamp.value !== workload.stamp) {
    return wait(
      'Reverted',
      `Another controller reverted ${STAMP_ANNOTATION} on ${nameOf(workload)}, and Rollkeeper will not fight it. ` +
        'Make it leave that annotation alone and restart by hand, or set autoapply.io/strategy: evict.',
    );
  }
  // A StatefulSet's controller waits for a broken pod for ever, even when the template has moved on.
  if (workload.kind === 'StatefulSet' && workload.observed && broken.length > 0) return evict(situation, broken);
  return updating ? awaitHealth(situation) : stamp(situation);
}

function stamp(facts: Survey): Decision {
  const message = `Starting a native rolling update ${describeCause(facts)}.`;
  return { step: { do: 'stamp', value: stampValue(facts) }, reason: 'Replacing', message };
}

function stampValue(facts: Survey): string | undefined {
  const { stale, fresh, revision } = facts;
  const isOnStalePod = (value: string | undefined): boolean => stale.some((pod) => pod.stamp === value);
  // After an undo the old pods are right again. Going back to their template removes only the others.
  const survivor = fresh.find((pod) => !isDown(facts, pod));
  if (survivor && !isOnStalePod(survivor.stamp)) return survivor.stamp;
  return isOnStalePod(revision) ? fingerprint([revision, stale.map(({ uid }) => uid).sort()]) : revision;
}
