/** A deploy may write a source well before the image that it is meant for. The old image is not restarted in between. */
import { SECOND } from '../../duration.js';
import type { DeployStep } from '../../kube/deploy-order.js';
import { nameOf } from '../../kube/object.js';
import { isPinned } from '../../source/history.js';
import { UNDO_MANAGER } from '../../source/revisions.js';
import type { Source } from '../../source/source.js';
import { command } from '../../status/status.js';
import { enumerate } from '../../text.js';
import type { Observation } from '../observation.js';
import type { Obstacle, RolloutState } from '../step.js';

/** A deploy tool goes on to its next step within seconds. One that has not by now has ended. */
const BETWEEN_STEPS = 15 * SECOND;

/** The sources that a deploy writes in an earlier step than this workload, and whose edits have yet to take a pod of it. */
export function sourcesAhead({
  workload,
  sources,
  pods,
  record,
}: Pick<Observation, 'workload' | 'sources' | 'pods' | 'record'>): Source[] {
  const { changes, checkpoint, phase } = record.status ?? {};
  const isPastGates = checkpoint?.batch !== undefined || phase === 'Cancelled';
  return sources.flatMap(({ id, source, history }) => {
    if (!history || !source || source === 'unreadable' || (source.deployOrder ?? 0) >= (workload.deployOrder ?? 0))
      return [];
    const isDue = history.writer !== UNDO_MANAGER && !(isPastGates && changes?.[id] === history.changes);
    return isDue && pods.some(({ uid }) => isPinned(history, uid)) ? source : [];
  });
}

export function deployUnderWay(state: RolloutState): Obstacle | undefined {
  const { workload, checkpoint, stored, now } = state;
  const ahead = causesAhead(state);
  if (ahead.length === 0 || checkpoint.batch) return undefined;
  const steps = stepsSince(state, ahead);
  const running = runningSteps(state);
  const tell = (doing: string): string =>
    `A deploy has written ${enumerate(ahead.map(({ id }) => id))}, and ${doing} ${nameOf(workload)}, whose next template may be what the edit is for. ` +
    `To roll it out on the present template: ${command('restart', nameOf(workload), workload.namespace)}`;
  if (running.length > 0) return tell(`is running ${enumerate(running)} before it gets to`);

  // A step may be deleted as soon as it has ended, so the last wait is all that tells of it.
  const { reason, until: told } = stored.status ?? {};
  const afterWait = reason !== 'DeployUnderWay' ? 0 : told ? Date.parse(told) : now + BETWEEN_STEPS;
  // A sync that waits for a verdict goes on only once a worker has seen the edit.
  const judgedAt = ahead.some(({ report }) => report) ? checkpoint.revisionSeenAt : 0;
  const lastStep = Math.max(judgedAt, ...ahead.map(writtenAt), ...steps.map(({ endedAt = 0 }) => endedAt));
  const until = Math.max(lastStep + BETWEEN_STEPS, afterWait);
  return now < until ? { message: tell('may yet write'), until: new Date(until).toISOString() } : undefined;
}

export function runningSteps(state: RolloutState): string[] {
  return stepsSince(state, causesAhead(state))
    .filter(({ isRunning }) => isRunning)
    .map(nameOf);
}

function causesAhead(state: RolloutState): Source[] {
  return sourcesAhead(state).filter(({ id }) => state.causes.some(({ history }) => history.source === id));
}

/** One that comes after the workload may itself be waiting for this rollout. */
function stepsSince({ workload, deploySteps = [] }: RolloutState, ahead: Source[]): DeployStep[] {
  const since = Math.min(...ahead.map(writtenAt));
  return deploySteps.filter(
    ({ createdAt, deployOrder = 0 }) => createdAt >= since && deployOrder < (workload.deployOrder ?? 0),
  );
}

function writtenAt({ valuesWrittenAt, createdAt }: Source): number {
  return valuesWrittenAt ?? createdAt ?? 0;
}
