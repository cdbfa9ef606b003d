import { groupBy } from '../collections.js';
import type { YamlFile } from './document.js';
import { isFields } from './objects.js';
import { child, patched, type Patch } from './patch.js';
import type { Value } from './scalars.js';
import type { Entry, YamlNode } from './tree.js';

/**
 * Applies patches to a file by editing its text, so that all else stays byte for byte. Printing a parsed
 * document would not do: it changes what dates, octal numbers and long lines mean to the next reader.
 */
export function splice(file: YamlFile, patches: ReadonlyMap<YamlNode, Patch>): string {
  const edits = [...patches].flatMap(([root, patch]) => new Splicer(file).edit(root, patch));
  let at = 0;
  const pieces = edits
    .sort((a, b) => a.start - b.start)
    .flatMap(({ start, end, text }) => {
      const kept = file.text.slice(at, start);
      at = Math.max(at, end);
      return [kept, text];
    });
  return pieces.join('') + file.text.slice(at);
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** Works out the edits to one document. */
class Splicer {
  private readonly edits: Edit[] = [];
  /** Anchored nodes that change or go, by their ids, with what they stood for. */
  private readonly disturbed = new Map<number | undefined, Value>();
  private readonly text: string;
  private readonly newline: string;

  constructor(private readonly file: YamlFile) {
    this.text = file.text;
    this.newline = this.text[this.text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
  }

  edit(root: YamlNode, patch: Patch): Edit[] {
    this.change(root, this.file.reread(root, 'kubernetes'), patch);
    if (this.disturbed.size > 0) this.expandAliases(root);
    return this.edits;
  }

  private change(node: YamlNode, value: Value, change: Patch | string): void {
    if (change instanceof Map && change.size === 0) return;
    if (node.anchor) this.disturbed.set(node.id, value);
    if (typeof change === 'string') return this.replace(node, change);
    if (node.isMap && this.canEditInPlace(node, value, change)) return this.changeMap(node, value, change);
    if (!node.isSeq) return this.replace(node, patched(value, change));
    let index = 0;
    for (const item of node.children()) {
      const inner = change.get(index);
      if (inner) this.change(item, child(value, index) ?? null, inner);
      index++;
    }
  }

  private canEditInPlace(node: YamlNode, value: Value, patch: Patch): boolean {
    const entries = [...node.entries()];
    const isBare = ({ key, value }: Entry): boolean =>
      value === null && (node.kind !== 'block-map' || patch.has(key.text));
    if (entries.some(isBare)) return false;
    if (node.kind === 'flow-map' && this.text[node.start] !== '{') return false;
    if (![...patch.values()].includes(null)) return true;
    const remains = Object.keys(patched(value, patch) ?? {}).length > 0;
    return remains && node.kind === 'block-map' && !entries.some(({ key }) => key.isMergeKey);
  }

  private changeMap(node: YamlNode, value: Value, patch: Patch): void {
    const [entries, isBlock] = [[...node.entries()], node.kind === 'block-map'];
    // A key may be there twice, and must then go on having one value.
    const own = groupBy(entries, ({ key }) => (key.isScalar ? key.text : ''));
    const added: [string, Value][] = [];
    // Compact JSON is all one line, whose start is far away.
    const indent = isBlock ? this.entryStart(node.start) - this.lineStart(node.start) : 0;
    for (const [step, change] of patch) {
      const [key, before] = [String(step), child(value, step) ?? null];
      if (!own.has(key) && change !== null) added.push([key, patched(before, change)]);
      for (const entry of own.get(key) ?? []) {
        if (!entry.value || change === null) {
          this.remove(entry, before);
        } else if (isBlock && change instanceof Map && change.size > 0 && isEmpty(entry.value, before)) {
          const { start, end } = entry.value;
          if (end > start) this.edits.push({ start: this.skipBlanksBefore(start), end, text: '' });
          this.insertLines(entry, Object.entries<Value>(patched(before, change) as Record<string, Value>), indent + 2);
        } else {
          this.change(entry.value, before, change);
        }
      }
    }
    const last = entries.at(-1);
    if (added.length === 0) return;
    if (last && isBlock) return this.insertLines(last, added, indent);
    const at = last ? endOf(last) : node.start + 1;
    this.edits.push({ start: at, end: at, text: (last ? ', ' : '') + flow(Object.fromEntries(added)).slice(1, -1) });
  }

  private replace(node: YamlNode, value: Value): void {
    const { start } = node;
    const end = node.kind === 'block-map' ? endOfLast(node) : node.end;
    // A block list may stand as far left as its key, which nothing else may.
    const before = start === end || node.kind === 'block-seq' ? ' ' : '';
    const after = this.text[end - 1] === '\n' ? this.newline : this.text[end] === '#' ? ' ' : '';
    this.edits.push({ start, end, text: before + flow(value) + after });
  }

  private remove(entry: Entry, value: Value): void {
    if (entry.value?.anchor) this.disturbed.set(entry.value.id, value);
    const start = this.lineStart(entry.key.start);
    const own = this.entryStart(entry.key.start);
    const isAlone = this.skipBlanksBefore(own) === start;
    const end = this.lineEnd(endOf(entry));
    this.edits.push(isAlone ? { start, end, text: '' } : { start: own, end, text: this.newline });
  }

  private insertLines(after: Entry, entries: [string, Value][], indent: number): void {
    const at = this.lineEnd(endOf(after));
    const lines = block(entries, ' '.repeat(indent));
    const isAtBreak = BREAK.test(this.text.charAt(at - 1));
    const text = lines.map((line) => (isAtBreak ? line + this.newline : this.newline + line)).join('');
    this.edits.push({ start: at, end: at, text });
  }

  /** An alias must go on meaning what it meant, so one whose anchor changes is written out. */
  private expandAliases(root: YamlNode): void {
    const anchors = new Map<string, number>();
    const edits = [...this.edits];
    const visit = (node: YamlNode): void => {
      if (node.anchor) anchors.set(node.anchor, node.id);
      for (const inner of node.children()) visit(inner);
      const value = node.kind === 'alias' ? this.disturbed.get(anchors.get(node.text)) : undefined;
      if (value !== undefined && !edits.some(({ start, end }) => start <= node.start && node.start < end))
        this.replace(node, value);
    };
    visit(root);
  }

  /** Of the block map's entry whose key is at this offset. An anchor or a tag may stand before the key. */
  private entryStart(key: number): number {
    const start = this.lineStart(key);
    const properties = this.text.slice(start, key).search(/[&!]/);
    return properties === -1 ? key : start + properties;
  }

  private lineStart(offset: number): number {
    let at = offset;
    while (at > 0 && !BREAK.test(this.text.charAt(at - 1))) at--;
    return at;
  }

  /** Just past the line break. A block scalar ends there already. */
  private lineEnd(offset: number): number {
    let at = offset;
    while (at < this.text.length && !BREAK.test(this.text.charAt(at - 1))) at++;
    return at;
  }

  private skipBlanksBefore(offset: number): number {
    let at = offset;
    while (this.text[at - 1] === ' ') at--;
    return at;
  }
}

const BREAK = /[\n\u2028\u2029]/;

/** `null`, `{}` or nothing at all, written out plainly. */
function isEmpty(node: YamlNode, value: Value): boolean {
  return (node.isScalar ? value === null : node.isMap && node.childCount === 0) && !node.anchor && !node.tag;
}

/** Where the last thing in an entry ends, short of the comments after it. */
function endOf({ key, value }: Entry): number {
  return endOfLast(value ?? key);
}

function endOfLast(node: YamlNode): number {
  if (node.kind !== 'block-map' && node.kind !== 'block-seq') return node.end;
  let last: YamlNode | undefined;
  for (const inner of node.children()) if (inner.kind !== 'absent') last = inner;
  return last ? endOfLast(last) : node.end;
}

/** JSON, which is YAML too, with every character escaped that a YAML parser would refuse or take for a break. */
function flow(value: Value): string {
  if (typeof value === 'bigint') return value.toString();
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`;
  if (isFields(value)) {
    const members = Object.entries(value).map(([key, member]) => `${flow(key)}: ${flow(member)}`);
    return `{${members.join(', ')}}`;
  }
  return JSON.stringify(value).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function block(entries: [string, Value][], indent: string): string[] {
  return entries.flatMap(([key, value]) => {
    const label = `${indent}${/^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*$/i.test(key) ? key : flow(key)}:`;
    const inner = isFields(value) ? Object.entries(value) : [];
    return inner.length > 0 ? [label, ...block(inner, `${indent}  `)] : [`${label} ${plainOrQuoted(value)}`];
  });
}

/** A hash can be all digits, and must then be quoted. */
function plainOrQuoted(value: Value): string {
  return typeof value === 'string' && /^(?=.*[ghkmt])[2-9bcdfghkmt]{10}$/.test(value) ? value : flow(value);
}
