import { formatDuration } from '../duration.js';
import { describePod, isCrashLooping, isTerminating, type Pod } from '../pod.js';
import { count, enumerate } from '../text.js';
import { isDown, type Survey } from './survey.js';
import { wait, type Decision, type Situation } from './verdict.js';

/** How many of the desired pods do not exist. */
export function missingPods({ live, stranded }: Survey, desired: number): number {
  // A ReplicaSet replaces a terminating pod at once. Other controllers wait for it, on a dead node for ever.
  const placeholders = stranded.filter((pod) => isTerminating(pod) && pod.owner?.kind !== 'ReplicaSet');
  return Math.max(0, desired - live.length - placeholders.length);
}

/** Pods on the new config that have yet to prove it. */
function unprovenPods(facts: Survey): Pod[] {
  return facts.fresh.filter((pod) => isDown(facts, pod) && !facts.stranded.includes(pod));
}

/** Every pod taken away has a replacement, and every replacement is available. Old pods prove nothing. */
export function isSettled(situation: Situation): boolean {
  const { desired, shortfall } = situation.memory;
  return unprovenPods(situation).length === 0 && missingPods(situation, desired) <= shortfall;
}

export function healthTimeout({ workload, timing }: Situation): number {
  return workload.settings.healthTimeout ?? timing.healthTimeout;
}

/** Down for a reason, and not merely starting. */
export function isFailing(situation: Situation, pod: Pod): boolean {
  const { memory, now } = situation;
  const hasHadTime = now - pod.createdAt >= healthTimeout(situation);
  return isDown(situation, pod) && (memory.halted || pod.restarts > 0 || hasHadTime);
}

const GOES_ON = 'It goes on by itself when they recover or the config changes.';

/** Halts the rollout, if waiting any longer for its pods is pointless. */
export function halt(situation: Situation): Decision | undefined {
  const crashing = unprovenPods(situation).filter(isCrashLooping);
  if (crashing.length > 0) {
    return wait('CrashLoop', `New pods keep crashing: ${enumerate(crashing.map(describePod))}. ${GOES_ON}`);
  }
  const timeout = healthTimeout(situation);
  if (situation.now - (situation.memory.health?.at ?? situation.now) < timeout) return undefined;
  return wait(
    'HealthTimeout',
    `No progress for ${formatDuration(timeout)}: ${describeUnhealthy(situation)}. ${GOES_ON}`,
  );
}

export function awaitHealth(situation: Situation): Decision {
  const message = `Waiting for pods to become available: ${describeUnhealthy(situation)}.`;
  return halt(situation) ?? { step: { do: 'watch' }, reason: 'AwaitingReplacements', message };
}

function describeUnhealthy(situation: Situation): string {
  const down = situation.live.filter((pod) => isDown(situation, pod)).map(describePod);
  const missing = missingPods(situation, situation.memory.desired);
  const parts = [enumerate(down), missing > 0 ? `${count(missing, 'pod')} not yet created` : ''];
  return parts.filter(Boolean).join('; ') || 'its controller has yet to replace the old pods';
}
