import { isCollection, isMap, isScalar, isSeq, visit, type Pair, type ParsedNode, type YAMLMap } from 'yaml';
import { isMergeKey, type YamlFile } from './document.js';
import { isFields } from './objects.js';
import { child, patched, type Patch } from './patch.js';
import type { Value } from './scalars.js';

type Entry = Pair<ParsedNode, ParsedNode | null>;

/**
 * Applies patches to a file by editing its text, so that all else stays byte for byte. Printing a parsed
 * document would not do: it changes what dates, octal numbers and long lines mean to the next reader.
 */
export function splice(file: YamlFile, patches: ReadonlyMap<ParsedNode, Patch>): string {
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
  /** Anchored nodes that change or go, with what they stood for. */
  private readonly disturbed = new Map<unknown, Value>();
  private readonly text: string;
  private readonly newline: string;

  constructor(private readonly file: YamlFile) {
    this.text = file.text;
    this.newline = this.text[this.text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
  }

  edit(root: ParsedNode, patch: Patch): Edit[] {
    this.change(root, this.file.read(root, 'kubernetes'), patch);
    if (this.disturbed.size > 0) this.expandAliases(root);
    return this.edits;
  }

  private change(node: ParsedNode, value: Value, change: Patch | string): void {
    if (change instanceof Map && change.size === 0) return;
    if (node.anchor) this.disturbed.set(node, value);
    if (typeof change === 'string') return this.replace(node, change);
    if (isMap(node) && this.canEditInPlace(node, value, change)) return this.changeMap(node, value, change);
    if (!isSeq(node)) return this.replace(node, patched(value, change));
    node.items.forEach((item, index) => {
      const inner = change.get(index);
      if (inner) this.change(item, child(value, index) ?? null, inner);
    });
  }

  private canEditInPlace(node: YAMLMap.Parsed, value: Value, patch: Patch): boolean {
    if (node.items.some((entry) => entry.value === null)) return false;
    if (node.flow && this.text[node.range[0]] !== '{') return false;
    if (![...patch.values()].includes(null)) return true;
    const remains = Object.keys(patched(value, patch) ?? {}).length > 0;
    return remains && !node.flow && !node.items.some(({ key }) => isMergeKey(key));
  }

  private changeMap(node: YAMLMap.Parsed, value: Value, patch: Patch): void {
    const own = new Map(node.items.map((entry) => [isScalar(entry.key) ? entry.key.source : '', entry]));
    const added: [string, Value][] = [];
    const indent = node.range[0] - this.lineStart(node.range[0]);
    for (const [step, change] of patch) {
      const [key, before] = [String(step), child(value, step) ?? null];
      const entry = own.get(key);
      if (!entry?.value) {
        if (change !== null) added.push([key, patched(before, change)]);
      } else if (change === null) {
        this.remove(entry, before);
      } else if (!node.flow && change instanceof Map && change.size > 0 && isEmpty(entry.value, before)) {
        const [start, end] = entry.value.range;
        if (end > start) this.edits.push({ start: this.skipBlanksBefore(start), end, text: '' });
        this.insertLines(entry, Object.entries<Value>(patched(before, change) as Record<string, Value>), indent + 2);
      } else {
        this.change(entry.value, before, change);
      }
    }
    const last = node.items.at(-1);
    if (added.length === 0) return;
    if (last && !node.flow) return this.insertLines(last, added, indent);
    const at = last ? endOf(last) : node.range[0] + 1;
    this.edits.push({ start: at, end: at, text: (last ? ', ' : '') + flow(Object.fromEntries(added)).slice(1, -1) });
  }

  private replace(node: ParsedNode, value: Value): void {
    const [start] = node.range;
    const last = isMap(node) && !node.flow ? node.items.at(-1) : undefined;
    const end = last ? endOf(last) : node.range[1];
    // A block list may stand as far left as its key, which nothing else may.
    const before = start === end || (isSeq(node) && !node.flow) ? ' ' : '';
    const after = this.text[end - 1] === '\n' ? this.newline : this.text[end] === '#' ? ' ' : '';
    this.edits.push({ start, end, text: before + flow(value) + after });
  }

  private remove(entry: Entry, value: Value): void {
    if (entry.value?.anchor) this.disturbed.set(entry.value, value);
    const start = this.lineStart(entry.key.range[0]);
    const isAlone = this.skipBlanksBefore(entry.key.range[0]) === start;
    const end = this.lineEnd(endOf(entry));
    this.edits.push(isAlone ? { start, end, text: '' } : { start: entry.key.range[0], end, text: this.newline });
  }

  private insertLines(after: Entry, entries: [string, Value][], indent: number): void {
    const at = this.lineEnd(endOf(after));
    const lines = block(entries, ' '.repeat(indent));
    const isAtBreak = BREAK.test(this.text.charAt(at - 1));
    const text = lines.map((line) => (isAtBreak ? line + this.newline : this.newline + line)).join('');
    this.edits.push({ start: at, end: at, text });
  }

  /** An alias must go on meaning what it meant, so one whose anchor changes is written out. */
  private expandAliases(root: ParsedNode): void {
    const anchors = new Map<string, unknown>();
    const edits = [...this.edits];
    visit(root, {
      Value: (_, node) => {
        if (node.anchor) anchors.set(node.anchor, node);
      },
      Alias: (_, alias) => {
        const value = this.disturbed.get(anchors.get(alias.source));
        const [at = 0] = alias.range ?? [];
        if (value !== undefined && !edits.some(({ start, end }) => start <= at && at < end))
          this.replace(alias as ParsedNode, value);
      },
    });
  }

  private lineStart(offset: number): number {
    let at = offset;
    while (at > 0 && !BREAK.test(this.text.charAt(at - 1))) at--;
    return at;
  }

  /** Just past the line break. A block scalar ends there already. */
  private lineEnd(offset: number): number {
    if (BREAK.test(this.text.charAt(offset - 1))) return offset;
    return this.text.indexOf('\n', offset) + 1 || this.text.length;
  }

  private skipBlanksBefore(offset: number): number {
    let at = offset;
    while (this.text[at - 1] === ' ') at--;
    return at;
  }
}

const BREAK = /[\n\u2028\u2029]/;

/** `null`, `{}` or nothing at all, written out plainly. */
function isEmpty(node: ParsedNode, value: Value): boolean {
  return (isScalar(node) ? value === null : isMap(node) && node.items.length === 0) && !node.anchor && !node.tag;
}

/** Where the last thing in an entry ends, short of the comments after it. */
function endOf({ key, value }: Entry): number {
  let node = value ?? key;
  while (isCollection(node) && !node.flow) {
    const last = node.items.at(-1);
    if (isMap(node)) return endOf(last as Entry);
    node = last as ParsedNode;
  }
  return node.range[1];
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
