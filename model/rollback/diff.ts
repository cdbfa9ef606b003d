/** The difference between two revisions, for people. */
import { structuredPatch } from 'diff';
import { count } from '../text.js';
import { differingKeys, valueAt } from './restore.js';
import type { Values } from './snapshot.js';

/** Matching takes time by the square of the lines that differ, so beyond this a value is shown as replaced whole. */
const MATCHING = { context: 3, maxEditLength: 2000 };

export interface KeyDiff {
  key: string;
  change: 'added' | 'removed' | 'changed';
  /** As in a unified diff: each starts with a space, `-` or `+`, and `@@` stands for unchanged lines. */
  lines: string[];
}

/** A Secret's values are in base64, and `masked` gives away neither them nor their length. */
export function diffValues(before: Values, after: Values, form: 'plain' | 'secret' | 'masked'): KeyDiff[] {
  const textOf = ({ data, binaryData }: Values, key: string): string | undefined => {
    const [text, binary] = [valueAt(data, key), valueAt(binaryData, key)];
    if (text === undefined && binary === undefined) return undefined;
    if (form === 'masked') return '***';
    if (text !== undefined && form === 'plain') return text;
    const bytes = Buffer.from(text ?? binary ?? '', 'base64');
    const isText = Buffer.from(bytes.toString()).equals(bytes) && !bytes.includes(0);
    return isText ? bytes.toString() : `(binary, ${count(bytes.length, 'byte')})`;
  };
  return differingKeys(before, after).map((key) => {
    const [was, is] = [textOf(before, key), textOf(after, key)];
    const change = was === undefined ? 'added' : is === undefined ? 'removed' : 'changed';
    return { key, change, lines: matchedLines(was, is) ?? [...marked('-', was), ...marked('+', is)] };
  });
}

/** Values that differ can read the same, when they are masked or binary. */
function matchedLines(was: string | undefined, is: string | undefined): string[] | undefined {
  if (was === undefined || is === undefined || was === is) return undefined;
  // With a line end after both, one that only one of them has shows as an empty line.
  const patch = structuredPatch('', '', `${was}\n`, `${is}\n`, '', '', MATCHING);
  return patch?.hunks.flatMap(({ lines }, index) => (index > 0 ? ['@@', ...lines] : lines));
}

function marked(sign: string, text: string | undefined): string[] {
  return text?.split('\n').map((line) => sign + line) ?? [];
}
