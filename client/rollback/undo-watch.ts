import type { Source } from '../../model/config/source.js';
import type { SourceSnapshot } from '../../model/restart/classify.js';
import { isUnrecorded, type Verdict } from '../../model/restart/convergence.js';
import { describeUndoOf, describeUndoSince } from '../../model/rollback/awaited.js';
import { currentOf } from '../../model/rollback/revisions.js';
import { undoneBy } from '../../model/rollback/undo.js';

/** Notices, over the looks of one wait, that what is waited for has been undone. Its maps go by `NAMESPACE/KIND/NAME`. */
export class UndoWatch {
  /** The revision that each source held when the wait began. */
  private readonly first = new Map<string, number>();
  private readonly earlier = new Map<string, string | undefined>();

  /** `declared` are the sources as the caller's manifests have them. */
  constructor(private readonly declared: readonly Source[]) {}

  /** Of undos from before the wait. Whether they took back the caller's edit is not known, so they fail nothing. */
  get notes(): string[] {
    return [...new Set(this.earlier.values())].filter((note) => note !== undefined);
  }

  judge(snapshot: SourceSnapshot): Verdict | undefined {
    const { id, source, history } = snapshot;
    const log = history?.revisionLog;
    if (!log || !source || source === 'unreadable') return undefined;
    const key = `${history.namespace}/${id}`;
    // A write that has yet to be recorded is the next revision, unless it turns out to have changed no value.
    const held = currentOf(log).number + Number(isUnrecorded(snapshot));
    const first = Math.min(held, this.first.get(key) ?? held);
    this.first.set(key, first);
    const wanted = this.declared.findLast((one) => `${one.namespace}/${one.id}` === key)?.content;
    if (!wanted) this.earlier.set(key, undoneBy(log)?.note);
    const message = describeUndoSince(id, log, first) ?? (wanted && describeUndoOf(wanted, source.content, history));
    return message === undefined ? undefined : { outcome: 'failed', message };
  }
}
