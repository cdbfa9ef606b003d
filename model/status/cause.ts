import { compareText, groupBy, sortedUnique } from '../collections.js';
import { enumerate } from '../text.js';

/** A change that a rollout brings to its pods. It names keys, and never holds a value. */
export interface Cause {
  source: string;
  /** With none, the source itself is new to the workload. */
  keys: string[];
  /** How many more keys changed than are named. */
  moreKeys?: number;
  /** In RFC 3339. */
  at?: string;
  /** The field manager. */
  writer?: string;
}

const MOST_KEYS = 10;

export function causeOf(source: string, keys: readonly string[], { at, writer }: Pick<Cause, 'at' | 'writer'>): Cause {
  const moreKeys = keys.length > MOST_KEYS ? keys.length - MOST_KEYS : undefined;
  return { source, keys: keys.slice(0, MOST_KEYS), moreKeys, at, writer };
}

/** One for each source, from those of several workloads. */
export function mergeCauses(causes: readonly Cause[]): Cause[] {
  return [...groupBy(causes, ({ source }) => source)].map(([source, group]) => {
    const [latest = {}] = group.toSorted((a, b) => compareText(b.at ?? '', a.at ?? ''));
    const merged = causeOf(source, sortedUnique(group.flatMap(({ keys }) => keys)), latest);
    const moreKeys = group.reduce((most, one) => Math.max(most, one.moreKeys ?? 0), merged.moreKeys ?? 0);
    return { ...merged, moreKeys: moreKeys || undefined };
  });
}

export function describeCause({ source, keys, moreKeys, at, writer }: Cause): string {
  const named = `${keys.length > 1 ? 'keys' : 'key'} ${keys.join(', ')}${moreKeys ? ` and ${moreKeys} more` : ''}`;
  const written = (writer ?? at) ? `, written${writer ? ` by ${writer}` : ''}${at ? ` at ${at}` : ''}` : '';
  return `${source} (${keys.length > 0 ? named : 'new'})${written}`;
}

/** A sentence to follow a message, or ''. */
export function describeCauses(causes: readonly Cause[] = []): string {
  return causes.length > 0 ? `Cause: ${enumerate(causes.map(describeCause), 3, '; ')}.` : '';
}

/** For a column of a table. A rollout with no cause was asked for. */
export function describeCausesBriefly(causes: readonly Cause[]): string {
  const edits = causes.map(({ source, keys }) => `${source} (${enumerate(keys, 2) || 'new'})`);
  return enumerate(edits, 2) || 'by hand';
}
