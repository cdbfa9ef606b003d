import { isAlias, isMap, isScalar, isSeq, visit, type Node, type ParsedNode, type YAMLMap } from 'yaml';
import { groupBy } from '../collections.js';
import { YamlFile } from './document.js';
import { isFields } from './objects.js';
import { isMerge, keyOf, startOf, type Entry } from './parser.js';
import { child, patched, type Patch } from './patch.js';
import type { Value } from './scalars.js';

/**
 * Applies patches to a file by editing its text, so that all else stays byte for byte. Printing a parsed
 * document would not do: it changes what dates, octal numbers and long lines mean to the next reader.
 * Each patch goes by the offset of its document.
 */
export function splice(file: YamlFile, patches: ReadonlyMap<number, Patch>): string {
  if (patches.size === 0) return file.text;
  // Read again, since no syntax tree is kept, and as kubectl will read whatever is written out.
  const edits = Array.from(new YamlFile(file.name, file.text, 'kubernetes').documents(), ({ node, value }) => {
    const patch = patches.get(startOf(node));
    return patch ? new Splicer(file.text).edit(node, value, patch) : [];
  }).flat();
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
  private readonly disturbed = new Map<Node | undefined, Value>();
  private readonly newline: string;

  constructor(private readonly text: string) {
    this.newline = this.text[this.text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
  }

  edit(root: ParsedNode, value: Value, patch: Patch): Edit[] {
    this.change(root, value, patch);
    if (this.disturbed.size > 0) this.expandAliases(root);
    return this.edits;
  }

  private change(node: ParsedNode, value: Value, change: Patch | string): void {
    if (change instanceof Map && change.size === 0) return;
    if (node.anchor) this.disturbed.set(node, value);
    if (typeof change === 'string') return this.replace(node, change);
    if (isMap(node) && this.canEditInPlace(node, value, change)) return this.changeMap(node, value, change);
    if (!isSeq(node)) return this.replace(node, patched(value, change));
    for (const [index, item] of node.items.entries()) {
      const inner = change.get(index);
      if (inner) this.change(item, child(value, index) ?? null, inner);
    }
  }

  private canEditInPlace(node: YAMLMap.Parsed, value: Value, patch: Patch): boolean {
    if (node.items.some((entry) => entry.value === null && (node.flow === true || patch.has(keyOf(entry)))))
      return false;
    if (node.flow && this.text[startOf(node)] !== '{') return false;
    if (![...patch.values()].includes(null)) return true;
    const remains = Object.keys(patched(value, patch) ?? {}).length > 0;
    return remains && !node.flow && !node.items.some(isMerge);
  }

  private changeMap(node: YAMLMap.Parsed, value: Value, patch: Patch): void {
    const [entries, isBlock] = [node.items, !node.flow];
    // A key may be there twice, and must then go on having one value.
    const own = groupBy(entries, keyOf);
    const added: [string, Value][] = [];
    // Compact JSON is all one line, whose start is far away.
    const indent = isBlock ? this.entryStart(startOf(node)) - this.lineStart(startOf(node)) : 0;
    for (const [step, change] of patch) {
      const [key, before] = [String(step), child(value, step) ?? null];
      if (!own.has(key) && change !== null) added.push([key, patched(before, change)]);
      for (const entry of own.get(key) ?? []) {
        if (!entry.value || change === null) {
          this.remove(entry, before);
        } else if (isBlock && change instanceof Map && change.size > 0 && isEmpty(entry.value, before)) {
          const [start, end] = entry.value.range;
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
    const at = last ? endOf(last) : startOf(node) + 1;
    this.edits.push({ start: at, end: at, text: (last ? ', ' : '') + flow(Object.fromEntries(added)).slice(1, -1) });
  }

  private replace(node: ParsedNode, value: Value): void {
    const start = startOf(node);
    const end = isMap(node) ? endOfLast(node) : node.range[1];
    // A block list may stand as far left as its key, which nothing else may.
    const before = start === end || (isSeq(node) && !node.flow) ? ' ' : '';
    const after = this.text[end - 1] === '\n' ? this.newline : this.text[end] === '#' ? ' ' : '';
    this.edits.push({ start, end, text: before + flow(value) + after });
  }

  private remove(entry: Entry, value: Value): void {
    if (entry.value?.anchor) this.disturbed.set(entry.value, value);
    const start = this.lineStart(startOf(entry.key));
    const own = this.entryStart(startOf(entry.key));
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
  private expandAliases(root: ParsedNode): void {
    const anchors = new Map<string, Node>();
    const edits = [...this.edits];
    visit(root, {
      Node: (_, visited) => {
        const node = visited as ParsedNode;
        if (node.anchor) anchors.set(node.anchor, node);
        const value = isAlias(node) ? this.disturbed.get(anchors.get(node.source)) : undefined;
        if (value !== undefined && !edits.some(({ start, end }) => start <= startOf(node) && startOf(node) < end))
          this.replace(node, value);
      },
    });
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
function isEmpty(node: ParsedNode, value: Value): boolean {
  return (isScalar(node) ? value === null : isMap(node) && node.items.length === 0) && !node.anchor && !node.tag;
}

/** Where the last thing in an entry ends, short of the comments after it. */
function endOf({ key, value }: Entry): number {
  return endOfLast(value ?? key);
}

function endOfLast(node: ParsedNode): number {
  const entry = isMap(node) && !node.flow ? node.items.at(-1) : undefined;
  const item = isSeq(node) && !node.flow ? node.items.at(-1) : undefined;
  return entry ? endOf(entry) : item ? endOfLast(item) : node.range[1];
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
