import { MINUTE, SECOND } from '../../../model/duration.js';
import type { Pod } from '../../../model/kube/pod.js';
import type { ObservedEdit } from '../../../model/source/pinning.js';
import { changedKeys, type Content, type Source } from '../../../model/source/source.js';

export interface PendingEdit extends ObservedEdit {
  /** The content before the first edit. */
  before: Content | undefined;
  /** Whether any pod was known to read the source at the first edit. */
  wasUsed: boolean;
  seenAt: number;
}

/** An event older than this was held up, and what ran when it arrived may have started after the edit. */
const LATE = 3 * SECOND;

/** Edits that the watch has shown and that no history tells of yet. */
export class PendingEdits {
  private readonly seen = new Map<string, PendingEdit>();

  get(key: string): PendingEdit | undefined {
    return this.seen.get(key);
  }

  note(key: string, before: Source | undefined, after: Source | undefined, readers: Pod[]): void {
    const edited = changedKeys(before?.content ?? new Map(), after?.content ?? new Map());
    const earlier = this.seen.get(key);
    const seenAt = Date.now();
    if (earlier && (earlier.wasUsed || seenAt - earlier.seenAt < MINUTE)) {
      this.seen.set(key, { ...earlier, touched: new Set([...earlier.touched, ...edited]) });
      return;
    }
    const writtenAt = after && edited.every((one) => after.content.has(one)) ? after.writtenAt : undefined;
    const latest = writtenAt === undefined ? Infinity : writtenAt - (seenAt - writtenAt > LATE ? SECOND : 0);
    const running = readers.filter((pod) => pod.phase === 'Running' && pod.createdAt <= latest);
    this.seen.set(key, {
      before: before?.content,
      running: new Set(running.map(({ uid }) => uid)),
      touched: new Set(edited),
      firstWrittenAt: writtenAt,
      wasUsed: readers.length > 0,
      seenAt,
    });
  }

  /** Hands over an edit that is about to be recorded. Edits that arrive meanwhile start a new one. */
  async consume(key: string, record: (seen: PendingEdit | undefined) => Promise<boolean>): Promise<boolean> {
    const seen = this.seen.get(key);
    this.seen.delete(key);
    let recorded = false;
    try {
      recorded = await record(seen);
      return recorded;
    } finally {
      const touched = [...(seen?.touched ?? []), ...(this.seen.get(key)?.touched ?? [])];
      if (seen && !recorded) this.seen.set(key, { ...seen, touched: new Set(touched) });
    }
  }

  forget(key: string): void {
    this.seen.delete(key);
  }
}
