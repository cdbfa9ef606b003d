/** How a rollout ends once no pod is stale. That alone proves nothing. */
import { sortedUnique } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { namesOf, type Pod } from '../kube/pod.js';
import { isSourceId } from '../kube/reference.js';
import { whyInvalid } from '../policy/policy.js';
import { command } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { hasPendingTemplate } from '../workload/workload.js';
import type { Classification } from './classify.js';
import { whyProtected } from './observation.js';
import { bake, beginBake } from './health/bake.js';
import { awaitChecks, whyCheckFailed } from './health/checks.js';
import { unprovenKeys } from './health/evidence.js';
import { awaitHealth, isSettled } from './health/replacements.js';
import { isOpen } from './record/record.js';
import { finish, isDown, wait, type NextStep, type RolloutState } from './step.js';
import { usesNativeUpdate } from './strategies/strategy.js';

export function conclude(state: RolloutState): NextStep {
  const { record, checkpoint, workload, live, skipped } = state;
  const again = lastEnding(state);
  if (again) return again;
  const hasBegun = record.active || record.update !== undefined;
  if (!hasBegun && !checkpoint.halted && !checkpoint.bake) return untouched(state);
  if (state.yolo || state.policy.yolo) return finish('Rushed', 'No pod is stale. Yolo skipped the health check.');

  const blind = whyNothingToWatch(state);
  if (blind)
    return finish(
      'Unproven',
      `${blind}, so the rollout ends before its pods were seen healthy. Any new pod will read the config as it is.`,
    );
  const failure = whyCheckFailed(state);
  if (failure) return wait('CheckFailed', failure);
  if (checkpoint.bake) return bake(state) ?? succeed(state);
  const checking = awaitChecks(state);
  if (checking) return checking;
  const isUpdating = usesNativeUpdate(state) && hasPendingTemplate(workload, live);
  if (isUpdating || !isSettled(state) || healthyPods(state).length === 0) return awaitHealth(state);
  if (!hasBegun) return untouched(state);
  if (hasRunOnCauses(state)) return beginBake(state) ?? succeed(state);
  return skipped.size > 0 ? untouched(state) : awaitHealth(state);
}

/** The later stages rely on this ending, and an invalid AutoApplyConfig may be the one that has their bake. */
function succeed(state: RolloutState): NextStep {
  const invalid = state.record.status?.stagedChanges && whyInvalid(state.policy);
  return invalid ? wait(invalid.reason, invalid.message) : finish('Restarted', describeSuccess(state));
}

/** A workflow that looks again at a rollout which has just ended finds the same ending. */
function lastEnding({
  record: { status, active, update },
  revision,
  checkpoint,
  run,
}: RolloutState): NextStep | undefined {
  if (active || update || status?.revision !== revision) return undefined;
  const isOwn =
    run !== undefined && status.run === run && (status.reason === 'Unproven' || status.reason === 'Restarted');
  const isSame = isOwn || (status.phase === 'Completed' && checkpoint.total > 0);
  return isSame ? finish(status.reason, status.message) : undefined;
}

function untouched(state: RolloutState): NextStep {
  return state.skipped.size > 0 ? finish('Excluded', describeSpared(state)) : finish('UpToDate', 'No pod is stale.');
}

function whyNothingToWatch(state: RolloutState): string | undefined {
  const { workload, live, upToDate } = state;
  if (workload.desired === 0) return `${nameOf(workload)} was scaled to 0`;
  const [pod] = upToDate.length === 0 ? live : [];
  return pod && `Its pods may no longer be restarted (${whyProtected(state, pod)})`;
}

function healthyPods(state: RolloutState): Pod[] {
  return state.upToDate.filter((pod) => !isDown(state, pod));
}

function hasRunOnCauses(state: RolloutState): boolean {
  const causes = state.record.status?.causes ?? [];
  return causes.every(({ source, keys }) => !isSourceId(source) || unprovenKeys([state], source, keys).length === 0);
}

function describeSuccess(state: RolloutState): string {
  const { checkpoint, skipped, onDeadNode, draining } = state;
  const healthy = `${healthyPods(state).length} of ${count(checkpoint.desired, 'pod')} ${checkpoint.desired === 1 ? 'is' : 'are'} healthy on the config.`;
  const notes = [
    checkpoint.total > 0 ? `The stale pods were replaced, and ${healthy}` : `No pod is stale, and ${healthy}`,
    skipped.size > 0 && describeSpared(state),
    draining.length > 0 && `Still shutting down: ${namesOf(draining)}.`,
    onDeadNode.length > 0 && `Still down on a dead node: ${namesOf(onDeadNode)}.`,
  ];
  return notes.filter(Boolean).join(' ');
}

function describeSpared({ skipped }: Classification): string {
  return `${count(skipped.size, 'pod')} left alone: ${enumerate(sortedUnique(skipped.values()), 3, '; ')}.`;
}

/** No pod counts as stale without its pin. So when the pins are lost, a rollout cannot tell that it is done. */
export function lostHistory({ workload, record, sources, upToDate }: RolloutState): NextStep | undefined {
  const causes = isOpen(record) ? (record.status?.causes ?? []) : [];
  const lost = sources.find(({ id, history, watched, unwatched }) => {
    // An ending would lift the pause, and a record that was lost too does not say which sources it was for.
    if (record.paused && watched && !history) return true;
    const editedAt = causes.find(({ source }) => source === id)?.at;
    if (editedAt === undefined || unwatched || (history && history.changes > 0)) return false;
    return upToDate.some(
      (pod) => pod.createdAt < Date.parse(editedAt) && pod.reads.some(({ source }) => source === id),
    );
  });
  if (!lost) return undefined;
  if (!lost.history) return wait('Recording', `Waiting for the ConfigHistory of ${lost.id} to be back.`);
  return wait(
    'HistoryLost',
    `The ConfigHistory of ${lost.id} has lost track of the pods that are older than its edit. ` +
      `Restart them with: ${command('restart', nameOf(workload), workload.namespace)}`,
  );
}
