/** A restart can cause the next change, as where something writes the pods' addresses into their own config. */
import { SECOND } from '../../duration.js';
import { nameOf } from '../../kube/object.js';
import { command } from '../../status/status.js';
import { enumerate } from '../../text.js';
import type { RestartRecord } from '../record/record.js';
import type { Obstacle, RolloutState } from '../step.js';

/** One more than flap damping lets through, so the last of them began after the config had been quiet. */
const ROLLOUTS_IN_A_LOOP = 5;
/** How long after a replacement is up a change still counts as its echo. */
const ECHO = 10 * SECOND;

/** How many rollouts in a row were answered by a change. One that comes while no pod moves shows another cause. */
export function countEchoes(state: RolloutState): RestartRecord['echoes'] {
  const { record, revision } = state;
  const { echoes } = record;
  const last = record.rollouts.at(-1);
  if (!last || last.revision === revision || echoes?.revision === revision) return echoes;
  if (!record.active || state.checkpoint.halted || !arePodsMoving(state, last.at)) return undefined;
  const isCounted = echoes?.rollout === last.revision;
  return { count: (echoes?.count ?? 0) + (isCounted ? 0 : 1), rollout: last.revision, revision };
}

function arePodsMoving({ live, draining, changedAt, now }: RolloutState, since: number): boolean {
  const replacements = live.filter(({ createdAt }) => createdAt >= since - SECOND);
  const upAt = Math.max(since, ...replacements.map(({ readySince = now }) => readySince));
  return draining.length > 0 || (changedAt || now) <= upAt + ECHO;
}

export function restartLoop(state: RolloutState): Obstacle | undefined {
  const { workload, causes } = state;
  if ((countEchoes(state)?.count ?? 0) < ROLLOUTS_IN_A_LOOP) return undefined;
  const sources = causes.map(({ history }) => history.source);
  const culprits = causes.map(({ history, keys }) => `${history.source} (${enumerate(keys)})`);
  return (
    `Each of the last ${ROLLOUTS_IN_A_LOOP} rollouts was answered by a new change to ${enumerate(culprits)}, ` +
    `so restarting seems to cause it. Add ${enumerate(sources)} to autoapply.io/ignore-sources on ${nameOf(workload)}. ` +
    `If it is no loop, go on with: ${command('resume', nameOf(workload), workload.namespace)}`
  );
}
