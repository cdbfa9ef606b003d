/** What to do about a change, given the failures in its namespace. */
import { compareText } from '../collections.js';
import { nameOf } from '../kube/object.js';
import { rollbackMode } from '../policy/rollback-mode.js';
import { isShunned } from '../restart/gates/known-bad.js';
import type { History } from '../source/history.js';
import {
  amend,
  currentOf,
  isOutdated,
  lastGoodOf,
  uncopiedGoodOf,
  withVerdict,
  type RevisionLog,
} from '../source/revisions.js';
import { isRecorded } from '../source/summarized.js';
import { enumerate } from '../text.js';
import type { Archive, Failure, Suspect } from './blame.js';

export interface Judgement {
  failure: Failure;
  /** Whether the failure is laid to this change, alone or with others that are undone with it. */
  isBlamed: boolean;
  /** Why it is not undone. */
  obstacle?: string;
  /** Of changes that are undone together, the workflow of one does it for all. */
  isDue: boolean;
}

/** Nothing comes back when no failure bears on the change. */
export function judgeChange(history: History, failures: readonly Failure[], archive: Archive): Judgement | undefined {
  const names = ({ suspects }: Failure): string[] => suspects.map((suspect) => suspect.history.source);
  const rank = (failure: Failure): number => (failure.doubt ? Number.MAX_SAFE_INTEGER : failure.suspects.length);
  const sorted = failures
    .filter((failure) => !isUnasked(failure))
    .toSorted((a, b) => rank(a) - rank(b) || compareText(nameOf(a.state.workload), nameOf(b.state.workload)));
  const failure = sorted.find((one) => names(one).includes(history.source));
  if (!failure) return undefined;
  if (failure.doubt) return { failure, isBlamed: false, obstacle: failure.doubt, isDue: false };

  const suspects = names(failure);
  const narrower = sorted.find(
    (one) => rank(one) < rank(failure) && names(one).every((name) => suspects.includes(name)),
  );
  if (narrower) {
    const obstacle = `${enumerate(names(narrower))} fails without it too, in ${nameOf(narrower.state.workload)}`;
    return { failure, isBlamed: false, obstacle, isDue: false };
  }
  const [obstacle] = failure.suspects.flatMap((suspect) => whyIrreversible(failure, suspect, archive) ?? []);
  if (obstacle && suspects.length > 1) {
    const together = `${enumerate(suspects)} changed together and are undone together or not at all, and ${obstacle}`;
    return { failure, isBlamed: false, obstacle: together, isDue: false };
  }
  // Only a change that is being rolled out has a workflow.
  const leader = suspects.find((name) => failure.state.stored.status?.sources?.includes(name)) ?? suspects[0];
  return { failure, isBlamed: true, obstacle, isDue: !obstacle && leader === history.source };
}

/** Content that has come back is not undone again, as that would be a fight, unless a person asked for another try. */
function isUnasked({ state, suspects }: Failure): boolean {
  return suspects.some(({ history, log }) => log && isShunned(state, history.source, log));
}

function whyIrreversible(
  { state }: Failure,
  { source, history, log, keys }: Suspect,
  archive: Archive,
): string | undefined {
  const id = history.source;
  const set = rollbackMode(state.policy, state.namespaceAnnotations, source?.annotations);
  const mode = !log ? 'Off' : history.versions?.isOn ? 'Auto' : set;
  if (!source || !isRecorded(history, source.content)) return `${id} has been edited since`;
  if (source.immutable) return `${id} is immutable, and Rollkeeper replaces no source`;
  if (!log || mode !== 'Auto') return `rollback is ${mode} for ${id}`;
  const [good, current] = [lastGoodOf(log), currentOf(log)];
  if (current.verdict === 'Undone') return `this revision of ${id} has been undone once already`;
  if (!good || !archive.contentOf(history, good)) return `${id} has no snapshot of a good revision`;
  const uncopied = uncopiedGoodOf(log, keys);
  if (uncopied) return `${id} has no snapshot of its good revision ${uncopied.number}`;
  if (!archive.contentOf(history, current)) return `what an undo would overwrite in ${id} has no snapshot yet`;
  return isOutdated(log) ? `the last good revision of ${id} was replaced more than a day before this edit` : undefined;
}

/** The log with the judgement on its current revision. A verdict outlasts its evidence, and a doubt does not. */
export function withJudgement({ source }: History, log: RevisionLog, judgement: Judgement | undefined): RevisionLog {
  const { number, verdict, note } = currentOf(log);
  if (!judgement || verdict === 'Undone')
    return withVerdict(log, number, verdict, verdict === 'Pending' ? undefined : note);
  const { failure, isBlamed, obstacle, isDue } = judgement;
  const said = obstacle ? `Not undone: ${failure.symptom}, but ${obstacle}.` : `To be undone: ${failure.symptom}.`;
  const judged = withVerdict(log, number, isBlamed && verdict === 'Pending' ? 'Failed' : verdict, said);
  if (!isBlamed) return judged;
  const together = failure.suspects.flatMap(({ history, log: other }) =>
    other && history.source !== source ? [{ source: history.source, digest: currentOf(other).digest }] : [],
  );
  const blame = { failure: { workload: nameOf(failure.state.workload), together } };
  return { ...amend(judged, (revision) => (revision.number === number ? blame : {})), undoDue: isDue };
}
