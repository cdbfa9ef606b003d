/** The last few revisions of a source, and what became of each. The log is kept in the source's history. */
import { z } from 'zod';
import { partition, sortedUnique } from '../collections.js';
import { HOUR } from '../duration.js';
import { GROUP, listOf } from '../kube/object.js';

export const MOST_REVISIONS = 5;
const MOST_KEYS = 10;
export const LONGEST_UNPROVEN = 24 * HOUR;

/** `KnownBad` is content that failed before and has come back. */
const VERDICTS = ['Pending', 'Good', 'Failed', 'Undone', 'KnownBad'] as const;
export type Verdict = (typeof VERDICTS)[number];

const failureSchema = z.object({
  /** Whose pods failed on it, as `deployment/web`. */
  workload: z.string(),
  /** What the sources that were blamed with it held. With other content in one of them, it is untried. */
  together: listOf(z.object({ source: z.string(), digest: z.string() })),
  /** The pods have shown since that it was not at fault. */
  cleared: z.boolean().optional(),
});

const revisionSchema = z.object({
  number: z.number(),
  /** Of the whole content. It holds for this source alone, and names the snapshot. */
  digest: z.string(),
  at: z.number(),
  writer: z.string().optional(),
  /** The first few of the keys that it changed. */
  keys: listOf(z.string()),
  verdict: z.enum(VERDICTS),
  /** What went wrong with it, and what was done about that. */
  note: z.string().optional(),
  /** Absent until the content has been copied. */
  snapshotUid: z.string().optional(),
  failure: failureSchema.optional(),
});
export type Revision = z.output<typeof revisionSchema>;

export const revisionLogSchema = z.object({
  /** Oldest first. */
  revisions: z.tuple([revisionSchema], revisionSchema),
  /** When the last good content was left, while it is. */
  unprovenSince: z.number().optional(),
  /** The keys that edits since then have changed together. It outlasts the revisions of those edits. */
  linkedKeys: listOf(z.array(z.string())),
  /** By workload, the UIDs of the pods that were down before the change. */
  downBefore: listOf(z.object({ workload: z.string(), pods: listOf(z.string()) })),
  /** The leader asks the change's workflow to undo the current revision. */
  undoDue: z.boolean().default(false),
  /** Shows that a worker wrote all of the above. */
  seal: z.string().default(''),
});
export type RevisionLog = z.output<typeof revisionLogSchema>;

export type NewRevision = Pick<Revision, 'digest' | 'at' | 'writer' | 'keys'>;

export function firstRevision(edit: NewRevision, verdict: Verdict = 'Pending'): RevisionLog {
  return { revisions: [{ ...edit, number: 1, verdict }], linkedKeys: [], downBefore: [], undoDue: false, seal: '' };
}

export function currentOf({ revisions }: RevisionLog): Revision {
  return revisions.at(-1) ?? revisions[0];
}

/** A good revision whose content was never copied is of no use. */
export function lastGoodOf({ revisions }: RevisionLog): Revision | undefined {
  return revisions.findLast(({ verdict, snapshotUid }) => verdict === 'Good' && snapshotUid !== undefined);
}

export function isBad({ verdict }: Revision): boolean {
  return verdict !== 'Good' && verdict !== 'Pending';
}

/** An undone revision is still the current one if its content came back before the undo was recorded. */
export function hasComeBack({ verdict }: Revision): boolean {
  return verdict === 'KnownBad' || verdict === 'Undone';
}

/** Gives the digest of another source's current revision. */
export type DigestOf = (source: string) => string | undefined;

/** The failure that the current content repeats, in the very combination that failed. */
export function repeatedFailure(log: RevisionLog, digestOf: DigestOf): Revision | undefined {
  const current = currentOf(log);
  const judged = log.revisions.filter(({ digest, verdict }) => digest === current.digest && verdict !== 'Pending');
  const acquittal = judged.findLastIndex(({ verdict, failure }) => verdict === 'Good' || failure?.cleared);
  return judged
    .slice(acquittal + 1)
    .filter((revision) => revision !== current || hasComeBack(current))
    .find(({ failure }) => (failure?.together ?? []).every(({ source, digest }) => digestOf(source) === digest));
}

/** The log with its current revision marked as known bad for as long as it repeats a failure. */
export function withKnownBad(log: RevisionLog, digestOf: DigestOf): RevisionLog {
  const current = currentOf(log);
  if (current.verdict !== 'Pending' && current.verdict !== 'KnownBad') return log;
  const repeated = repeatedFailure(log, digestOf);
  const marked = { verdict: repeated ? 'KnownBad' : 'Pending', failure: repeated?.failure } as const;
  return marked.verdict === current.verdict ? log : amend(log, (revision) => (revision === current ? marked : {}));
}

/** Names the current revision of a source in a request to try it again. */
export function retryToken(source: string, log: RevisionLog): string {
  const { number, digest } = currentOf(log);
  return `${source} ${number} ${digest}`;
}

/** Adds a revision. Content that has been judged before keeps its verdict. */
export function withEdit(log: RevisionLog, edit: NewRevision, downBefore: RevisionLog['downBefore']): RevisionLog {
  const previous = currentOf(log);
  if (previous.digest === edit.digest) return log;
  const good = lastGoodOf(log);
  const twins = log.revisions.filter(({ digest }) => digest === edit.digest);

  const isGood = good?.digest === edit.digest;
  const revision: Revision = {
    ...edit,
    keys: edit.keys.slice(0, MOST_KEYS),
    number: previous.number + 1,
    verdict: isGood ? 'Good' : 'Pending',
    snapshotUid: twins.at(-1)?.snapshotUid,
  };
  const { revisions } = withKnownBad({ ...log, revisions: [...log.revisions, revision] }, () => undefined);
  // The oldest goes, unless there would be nothing left to go back to.
  if (revisions.length > MOST_REVISIONS) revisions.splice(revisions[0].number === good?.number && !isGood ? 1 : 0, 1);
  const unprovenSince = isGood ? undefined : (log.unprovenSince ?? edit.at);
  const next = { ...log, revisions, unprovenSince, downBefore: isGood ? [] : downBefore, undoDue: false };
  return { ...next, linkedKeys: isGood || isOutdated(next) ? [] : link(log.linkedKeys, edit.keys) };
}

/** Edits that some consumer never took may have been running elsewhere all that time, so nothing is undone. */
export function isOutdated(log: RevisionLog): boolean {
  return currentOf(log).at - (log.unprovenSince ?? Infinity) > LONGEST_UNPROVEN;
}

function link(groups: string[][], keys: string[]): string[][] {
  const edited = new Set(keys);
  const [touched, others] = partition(groups, (group) => group.some((key) => edited.has(key)));
  return keys.length > 1 ? [...others, sortedUnique([...touched.flat(), ...keys])] : groups;
}

/** An edit is undone whole if it touched a blamed key, or a key of another edit that is undone. All others stay. */
export function keysToUndo({ linkedKeys }: RevisionLog, blamed: readonly string[]): Set<string> {
  const keys = new Set(blamed);
  return new Set([...keys, ...linkedKeys.filter((group) => group.some((key) => keys.has(key))).flat()]);
}

/** A good revision that was never copied, and whose values an undo of these keys would overwrite with older ones. */
export function uncopiedGoodOf(log: RevisionLog, blamed: readonly string[]): Revision | undefined {
  const [since, undone] = [lastGoodOf(log)?.number ?? 0, keysToUndo(log, blamed)];
  return log.revisions.find(
    ({ number, verdict, keys }) =>
      number > since && verdict === 'Good' && (keys.length === MOST_KEYS || keys.some((key) => undone.has(key))),
  );
}

export function amend(log: RevisionLog, change: (revision: Revision) => Partial<Revision>): RevisionLog {
  const [first, ...rest] = log.revisions;
  const amended = (revision: Revision): Revision => ({ ...revision, ...change(revision) });
  return { ...log, revisions: [amended(first), ...rest.map(amended)] };
}

export function withVerdict(log: RevisionLog, number: number, verdict: Verdict, note?: string): RevisionLog {
  const judged = amend(log, (revision) => (revision.number === number ? { verdict, note } : {}));
  if (number !== currentOf(log).number) return judged;
  return {
    ...judged,
    undoDue: false,
    ...(verdict === 'Good' && { unprovenSince: undefined, linkedKeys: [], downBefore: [] }),
  };
}

export const UNDO_MANAGER = 'rollkeeper-undo';

/** Goes onto the source in the same write as the values, and so tells whether that write was made. */
export const UNDONE = `${GROUP}/undone`;
