/** What a workload's rollout makes of the revisions of its sources. */
import { nameOf } from '../../kube/object.js';
import type { History } from '../../source/history.js';
import {
  currentOf,
  lastGoodOf,
  repeatedFailure,
  retryToken,
  type DigestOf,
  type RevisionLog,
} from '../../source/revisions.js';
import { command, type Reason } from '../../status/status.js';
import { enumerate } from '../../text.js';
import type { Classification } from '../classify.js';
import type { NextStep, RolloutState } from '../step.js';

const MENDED_BY_UNDO: Reason[] = ['CrashLoop', 'HealthTimeout', 'CheckFailed', 'CanaryFailed'];

/** Whether the workload would now run on content of this source that has failed before, as it would run it. */
function isKnownBad({ sources }: Classification, log: RevisionLog): boolean {
  const digestOf: DigestOf = (source) => {
    const other = sources.find(({ id }) => id === source)?.history?.revisionLog;
    return other && currentOf(other).digest;
  };
  return repeatedFailure(log, digestOf) !== undefined;
}

/** What a restart by hand tries again: the known bad revisions that the person could see, and no later ones. */
export function revisionsToRetry(state: Classification): string[] | undefined {
  const tokens = state.sources.flatMap(({ id, history }) => {
    const log = history?.revisionLog;
    return log && isKnownBad(state, log) ? [retryToken(id, log)] : [];
  });
  return tokens.length > 0 ? tokens : undefined;
}

/** It is known to be bad, and nobody has asked for another try. */
export function isShunned(state: Classification, source: string, log: RevisionLog): boolean {
  return isKnownBad(state, log) && !state.record.request?.retries?.includes(retryToken(source, log));
}

/** A replacement would read the bad content, whichever change it was made for. */
export function knownBad(state: RolloutState): string | undefined {
  const { causes, workload } = state;
  const { history } =
    causes.find(({ history: { source, revisionLog: log } }) => log && isShunned(state, source, log)) ?? {};
  if (!history?.revisionLog) return undefined;
  const retry = command('restart', nameOf(workload), workload.namespace);
  return `${describeReturn(history, history.revisionLog)} To try it again: ${retry}`;
}

export function describeReturn({ source, writer, versions }: History, log: RevisionLog): string {
  const current = currentOf(log);
  const first = log.revisions.find(({ digest }) => digest === current.digest) ?? current;
  const others = first.failure?.together.map((other) => other.source) ?? [];
  const beside = others.length > 0 ? `, together with what ${enumerate(others)} holds now` : '';
  return (
    `${writer ?? current.writer ?? 'Someone'} has put content back into ${source} that failed before, in revision ${first.number}${beside}. ` +
    `No pod is restarted for it${versions?.isOn ? '' : ', but any new pod will still read it'}. Correct it where it comes from.`
  );
}

/** Ends the message of a halt with the command that undoes each change behind it. */
export function withUndoAdvice({ sources, causes, record }: RolloutState, step: NextStep): NextStep {
  if (!MENDED_BY_UNDO.includes(step.reason)) return step;
  const commands = sources.flatMap(({ id, source, history }) => {
    const log = history?.revisionLog;
    const isRolledOut = causes.some((cause) => cause.history === history) || record.status?.sources?.includes(id);
    const isWritable = source === 'unreadable' || source?.immutable === false;
    const canUndo = log && lastGoodOf(log) && currentOf(log).verdict !== 'Good' && isWritable;
    return canUndo && isRolledOut ? [command('undo', id, history.namespace)] : [];
  });
  if (commands.length === 0) return step;
  // Nothing may follow a command on its line, or it would be pasted with it.
  const gap = step.message.endsWith('.') ? ' ' : '\n';
  return { ...step, message: `${step.message}${gap}To restore the last good config: ${commands.join(' && ')}` };
}
