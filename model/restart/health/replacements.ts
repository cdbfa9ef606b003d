import { sortedUnique } from '../../collections.js';
import { formatDuration } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import { describePod, isReleased, isScheduled, isTerminating, namesOf, type Pod } from '../../kube/pod.js';
import { command } from '../../status/status.js';
import { count, enumerate, truncate } from '../../text.js';
import { adapterFor } from '../../workload/adapters/index.js';
import { isServing, releasedPods, type Classification } from '../classify.js';
import { healthOf, healthTimeout, isDown, wait, type NextStep, type RolloutState } from '../step.js';
import { brokenPods, isBehindDeadNode } from '../strategies/batch.js';
import { floorOf } from '../strategies/limits.js';
import { isOurUpdate } from '../strategies/strategy.js';
import { evictInstead, isLoneDeployment } from '../strategies/surge.js';
import { missingContainers } from './injected.js';
import type { Fault } from './pod-health.js';
import { hasCrashed, requiredUptime } from './soak.js';

/** How many of the desired pods do not exist, or have no node. One that a dead node holds on to is not waited for. */
export function missingPods({ live, onDeadNode, deadNodes }: Classification, desired: number): number {
  const placeholders = onDeadNode.filter(
    (pod) => isTerminating(pod) && deadNodes.has(pod.node ?? '') && !adapterFor(pod.owner).replacesTerminatingPods,
  );
  const present = live.filter((pod) => isScheduled(pod) && !isReleased(pod));
  return Math.max(0, desired - present.length - placeholders.length);
}

/** Its controller has a pod too many, and is about to delete one. */
export function hasSurplus({ live, checkpoint }: RolloutState): boolean {
  return live.filter((pod) => !isReleased(pod)).length > checkpoint.desired;
}

/** Pods on the new config that have yet to prove it. */
export function unprovenPods(state: RolloutState): Pod[] {
  const { upToDate, onDeadNode } = state;
  return upToDate.filter((pod) => isDown(state, pod) && isScheduled(pod) && !onDeadNode.includes(pod));
}

/** Every pod taken away has a replacement, and every replacement is available. Old pods prove nothing. */
export function isSettled(state: RolloutState): boolean {
  const { desired, shortfall } = state.checkpoint;
  return unprovenPods(state).length === 0 && missingPods(state, desired) <= shortfall;
}

/** Pods from before this revision that are still shutting down, and may still serve. */
export function oldPodsDraining({ draining, checkpoint }: RolloutState): Pod[] {
  return draining.filter(({ createdAt }) => createdAt <= checkpoint.revisionSeenAt);
}

/** Old pods are within their grace period, and their replacements have not had the chance to fail. */
export function isAwaitingDrain(state: RolloutState): boolean {
  const hasHadItsChance = (pod: Pod): boolean => pod.phase !== 'Pending' && !isServing(state, pod);
  return oldPodsDraining(state).length > 0 && !isSettled(state) && !unprovenPods(state).some(hasHadItsChance);
}

/** Down for a reason, and not merely starting. */
export function isFailing(state: RolloutState, pod: Pod): boolean {
  return ['Failing', 'Lost'].includes(healthOf(state, pod).is);
}

/** However Ready it is now, no old pod may be traded for it. */
export function isUnsound(state: RolloutState, pod: Pod): boolean {
  return hasCrashed(state, pod) || healthOf(state, pod).fault === 'MissingContainer';
}

/** The pods on the new config that have this fault. */
export function podsWith(state: RolloutState, fault: Fault): Pod[] {
  return unprovenPods(state).filter((pod) => healthOf(state, pod).fault === fault);
}

/** The broken pods whose replacement can make nothing worse. */
export function replaceableUnreadyPods(state: RolloutState): Pod[] {
  const { workload, checkpoint, onDeadNode } = state;
  // The members of an ordered StatefulSet may be unready for no other reason than that one of them is away.
  if (workload.ordered && !isSettled(state) && !checkpoint.halted) return [];
  // An old pod that is merely unready may recover, and is worth more than one on a config that has yet to work.
  const isLost = (pod: Pod): boolean => pod.phase !== 'Running' || hasCrashed(state, pod) || onDeadNode.includes(pod);
  return unprovenPods(state).length === 0 ? brokenPods(state) : brokenPods(state).filter(isLost);
}

/** It was Ready by then and has not crashed, so it lacks nothing but time. */
export function isSoaking(state: RolloutState, pod: Pod, readyBy: number): boolean {
  return healthOf(state, pod).is === 'Soaking' && (pod.readySince ?? Infinity) <= readyBy;
}

const GOES_ON = 'It goes on by itself when they recover or the config changes.';

/** Halts the rollout, if waiting any longer for its pods is pointless. */
export function halt(state: RolloutState): NextStep | undefined {
  const incomplete = podsWith(state, 'MissingContainer');
  if (incomplete.length > 0) return wait('MissingContainer', describeIncomplete(state, incomplete));
  const crashing = podsWith(state, 'CrashLoop');
  if (crashing.length === 0 && !hasTimedOut(state)) return undefined;
  const advice = [GOES_ON, wayOut(state)].filter(Boolean).join(' ');
  if (crashing.length > 0) {
    const message = `New pods keep crashing: ${enumerate(crashing.map(describePod))}. ${advice}`;
    return wait('CrashLoop', message);
  }
  const message = `No progress for ${formatDuration(healthTimeout(state))}: ${describeUnhealthy(state)}. ${advice}`;
  return wait('HealthTimeout', message);
}

function describeIncomplete({ workload, standard }: RolloutState, pods: Pod[]): string {
  const missing = pods.flatMap((pod) => missingContainers(standard.injected, pod));
  const containers = sortedUnique(missing.map(({ name, source }) => `${name}, which read ${source}`));
  return (
    `New pods lack the container ${enumerate(containers, 3, '; ')} in the old ones: ${namesOf(pods)}. ` +
    'No template has it, so its injector may be down. If it is meant to be gone, change the pod template. ' +
    `Otherwise mend the injector, and then run: ${command('restart', nameOf(workload), workload.namespace)}`
  );
}

/** The health timeout runs from the last batch, or from the last pod that turned healthy. */
export function healthDeadline(state: RolloutState): number {
  const { health, drainedAt = 0 } = state.checkpoint;
  return Math.max(health?.at ?? state.now, drainedAt) + healthTimeout(state);
}

function hasTimedOut(state: RolloutState): boolean {
  const deadline = healthDeadline(state);
  if (state.now < deadline || isAwaitingDrain(state)) return false;
  const awaited = awaitedPods(state);
  return awaited.length === 0 || !awaited.every((pod) => isSoaking(state, pod, deadline));
}

function awaitedPods(state: RolloutState): Pod[] {
  const unproven = unprovenPods(state);
  return unproven.length > 0 ? unproven : state.live.filter((pod) => isDown(state, pod));
}

/** For the halts that a good config can cause too. */
function wayOut(state: RolloutState): string | undefined {
  const { workload } = state;
  if (isLoneDeployment(workload) && state.stale.length > 0 && (releasedPods(state).length > 0 || isOurUpdate(state)))
    return (
      'The old pod is kept, so undo the edit if it is at fault. Only if the config is sound, and the new pod needs ' +
      `a lock, a port or a volume that the old one holds, give up the old pod with: ${evictInstead(workload)}`
    );
  if (isAtFloor(state)) return 'Mend what keeps those pods down, scale up, or raise autoapply.io/max-unavailable.';
  const leader = loneLeader(state);
  if (!leader) return undefined;
  return (
    `Only one pod was Ready before the rollout too, as where only a leader is. ${leader.name} keeps the old config, ` +
    'since no replacement can show that the new one works. If the others are sound standbys, make one take over ' +
    `with: ${command('yolo', nameOf(workload), workload.namespace)}`
  );
}

/** The one pod that serves, when that is how the workload ran before and its replacements run without crashing. */
function loneLeader(state: RolloutState): Pod | undefined {
  const { record, live, stale } = state;
  const [leader, ...others] = live.filter((pod) => isServing(state, pod));
  const standbys = unprovenPods(state);
  const areSound = standbys.length > 0 && standbys.every((pod) => !pod.trouble && !hasCrashed(state, pod));
  const wasAlone = record.active && record.serving === 1 && others.length === 0;
  return leader && wasAlone && areSound && stale.includes(leader) ? leader : undefined;
}

export function awaitHealth(state: RolloutState): NextStep {
  const { cannotCreate } = state.workload;
  if (cannotCreate && releasedPods(state).length > 0 && unprovenPods(state).length === 0)
    return wait(
      'NoReplacement',
      `No pod is evicted, since no new one can be created: ${truncate(cannotCreate, 400).replace(/\.$/, '')}. ` +
        'The rollout goes on when that is mended.',
    );
  const message = `Waiting for pods: ${describeUnhealthy(state)}.`;
  return halt(state) ?? { action: { do: 'watch' }, reason: 'AwaitingReplacements', message };
}

function describeUnhealthy(state: RolloutState): string {
  const { live, checkpoint } = state;
  const down = live.filter((pod) => isDown(state, pod)).map((pod) => describeDown(state, pod));
  // A terminating pod is worth naming while it stands in the way of its replacement.
  const isShort = missingPods(state, checkpoint.desired) > checkpoint.shortfall || state.available.size === 0;
  const draining = isShort ? state.pods.filter(isTerminating).map(describePod) : [];
  const uncreated = missingPods(state, checkpoint.desired) - live.filter((pod) => !isScheduled(pod)).length;
  const parts = [
    enumerate([...down, ...draining]),
    uncreated > draining.length ? `${count(uncreated - draining.length, 'pod')} not yet created` : '',
    isAtFloor(state)
      ? `no other pod can be spared, as ${floorOf(state)} of ${checkpoint.desired} must stay available`
      : '',
  ];
  return parts.filter(Boolean).join('; ') || 'the old pods have yet to be replaced';
}

/** No replacement is awaited, and yet no pod can be spared. */
function isAtFloor(state: RolloutState): boolean {
  return state.stale.length > 0 && state.available.size <= floorOf(state) && isSettled(state);
}

function describeDown(state: RolloutState, pod: Pod): string {
  if (!isServing(state, pod)) return describePod(pod);
  const uptime = Math.max(requiredUptime(state, state.soak, pod), state.workload.minReady);
  return `${pod.name} (${hasCrashed(state, pod) ? 'has restarted, and ' : ''}must stay Ready for ${formatDuration(uptime)})`;
}

/** No stale pod may go at present. */
export function awaitSparePod(state: RolloutState): NextStep {
  if (!state.stale.some((pod) => isBehindDeadNode(state, pod))) return awaitHealth(state);
  return wait(
    'DeadNode',
    `The StatefulSet would not re-create later pods while ${namesOf(state.onDeadNode)} is on a dead node. ` +
      'Repair or delete that node.',
  );
}
