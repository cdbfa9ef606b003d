import type { Readers } from '../../kube/restart/readers.js';
import type { Assessment } from '../../model/inspect/assessment.js';
import { isUnrecorded } from '../../model/inspect/backlog.js';
import type { ObservedSource } from '../../model/restart/observation.js';
import { describeUndoOf, describeUndoSince, describeWithdrawn, lastUndone } from '../../model/rollback/awaited.js';
import { undoneBy } from '../../model/rollback/undo.js';
import { currentOf } from '../../model/source/revisions.js';
import type { Release } from '../restart/release.js';
import { contentOfRevision } from './snapshots.js';

/** Notices, over the looks of one wait, that what is waited for has been undone. Its maps go by `NAMESPACE/KIND/NAME`. */
export class UndoWatch {
  /** The revision that each source held when the wait began. */
  private readonly first = new Map<string, number>();
  private readonly earlier = new Map<string, string | undefined>();

  /** With `allowsDrift`, what pods are given in place of a withdrawn source will do. */
  constructor(
    private readonly release?: Release,
    private readonly allowsDrift = false,
  ) {}

  /** Of undos from before the wait. Whether they took back the caller's edit is not known, so they fail nothing. */
  get notes(): string[] {
    return [...new Set(this.earlier.values())].filter((note) => note !== undefined);
  }

  async judge(readers: Readers, snapshot: ObservedSource): Promise<Assessment | undefined> {
    const { id, source, history } = snapshot;
    const withdrawn = history && describeWithdrawn(history);
    if (withdrawn && !this.allowsDrift && !isUnrecorded(snapshot)) return { outcome: 'failed', message: withdrawn };
    const log = history?.revisionLog;
    if (!log || !source || source === 'unreadable') return undefined;
    const key = `${history.namespace}/${id}`;
    // A write that has yet to be recorded is the next revision, unless it turns out to have changed no value.
    const held = currentOf(log).number + Number(isUnrecorded(snapshot));
    const first = Math.min(held, this.first.get(key) ?? held);
    this.first.set(key, first);
    const wanted = this.release?.contentOf({ namespace: history.namespace, source: id });
    // A withdrawal ends with no new revision when the source is put right.
    const isOver = history.versions?.isOn && !withdrawn;
    if (!wanted) this.earlier.set(key, isOver ? undefined : undoneBy(log)?.note);
    const revision = wanted && lastUndone(log);
    const undone = revision && (await contentOfRevision(readers, history, revision));
    const message =
      describeUndoSince(id, log, first) ?? (undone && describeUndoOf(wanted, source.content, undone, history));
    return message === undefined ? undefined : { outcome: 'failed', message };
  }
}
