import { isEqual } from 'es-toolkit/predicate/isEqual';
import { PlainError } from '../errors.js';
import { MOST_DEPTH, PieceParser, TOO_DEEP } from './parser.js';
import { resolvePlain, type Dialect, type Value } from './scalars.js';
import type { YamlNode } from './tree.js';

/** How many values, and characters of text, the aliases of one file may add. */
const MOST_ALIASED = 10_000_000;
/** What one value counts against that limit, besides its text. */
const VALUE_WEIGHT = 10;
const MOST_WARNINGS = 20;

interface Anchor {
  value: Value;
  weight: number;
  depth: number;
}

/** One file of YAML or JSON. Its errors give the line, and never quote the text, which may be a Secret. */
export class YamlFile {
  private anchors = new Map<string, Anchor>();
  /** The first keys that repeat an earlier one of their map with the same value, and how many do. */
  private readonly repeated: { at: number; key: string }[] = [];
  private repeats = 0;
  private isRereading = false;
  private reading: Dialect = 'kubernetes';
  private weight = 0;
  private aliased = 0;
  private deepest = 0;
  /** The place that was last asked for, since the next is usually a little further on. */
  private cursor = { offset: 0, line: 1 };

  constructor(
    readonly name: string,
    readonly text: string,
    private readonly dialect: Dialect = 'kubernetes',
  ) {}

  /** The documents that are not empty, each with the syntax tree that says where its parts are. */
  *documents(): Generator<{ node: YamlNode; value: Value }> {
    for (const node of new PieceParser(this.text, (offset, problem) => this.fail(offset, problem)).roots()) {
      const value = this.read(node, this.dialect, false);
      if (value !== null) yield { node, value };
    }
  }

  /** What one of this file's documents means in another dialect. Its aliases and repeats are not counted again. */
  reread(root: YamlNode, dialect: Dialect): Value {
    const { aliased } = this;
    this.aliased = 0;
    const value = this.read(root, dialect, true);
    this.aliased = aliased;
    return value;
  }

  /** What was odd, and harmless, in the documents read so far. */
  get warnings(): string[] {
    const rest = this.repeats - this.repeated.length;
    return [
      ...this.repeated.map(({ at, key }) => `${this.place(at)}: the key ${key} appears twice, with the same value.`),
      ...(rest > 0 ? [`${this.name}: so do ${rest} more.`] : []),
    ];
  }

  place(offset: number): string {
    const from = offset < this.cursor.offset ? { offset: 0, line: 1 } : this.cursor;
    let { line } = from;
    for (let at = from.offset; at < offset; at++) if (this.text[at] === '\n') line++;
    this.cursor = { offset, line };
    return `${this.name}:${line}`;
  }

  fail(offset: number, problem: string): never {
    throw new PlainError(`${this.place(offset)}: ${problem}`);
  }

  private read(root: YamlNode, dialect: Dialect, isRereading: boolean): Value {
    this.anchors = new Map();
    this.reading = dialect;
    this.isRereading = isRereading;
    return this.convert(root, 0);
  }

  private convert(node: YamlNode | null, depth: number): Value {
    if (node === null) return null;
    if (depth > MOST_DEPTH) this.fail(node.start, TOO_DEEP);
    if (node.kind === 'alias') {
      const anchor = this.anchors.get(node.text) ?? this.fail(node.start, 'an alias refers to no finished anchor');
      this.weight += anchor.weight;
      this.aliased += anchor.weight;
      this.deepest = Math.max(this.deepest, depth + anchor.depth);
      if (this.aliased > MOST_ALIASED) this.fail(node.start, 'aliases expand to more than 10 MB');
      return depth + anchor.depth > MOST_DEPTH ? this.fail(node.start, TOO_DEEP) : anchor.value;
    }
    const { weight, deepest } = this;
    this.deepest = depth;
    const value = node.isScalar ? this.scalar(node) : node.isMap ? this.map(node, depth) : this.list(node, depth);
    this.weight += VALUE_WEIGHT + (typeof value === 'string' ? value.length : 0);
    if (node.anchor)
      this.anchors.set(node.anchor, { value, weight: this.weight - weight, depth: this.deepest - depth });
    this.deepest = Math.max(this.deepest, deepest);
    return value;
  }

  private list(node: YamlNode, depth: number): Value {
    // An array that grows by itself keeps room for sixteen more.
    const items = new Array<Value>(node.childCount);
    let index = 0;
    for (const item of node.children()) items[index++] = this.convert(item, depth + 1);
    return items;
  }

  private map(node: YamlNode, depth: number): Value {
    const own: Record<string, Value> = {};
    const merged: [string, Value][] = [];
    for (const entry of node.entries()) {
      const at = entry.key.start;
      const key = this.convert(entry.key, depth + 1);
      const value = this.convert(entry.value, depth + 1);
      if (typeof key === 'object') this.fail(at, 'a key must be text');
      if (entry.key.isMergeKey) {
        // Of several maps that are merged in, the first wins.
        for (const map of [value].flat().reverse()) {
          if (typeof map !== 'object' || map === null || Array.isArray(map))
            this.fail(at, 'only maps can be merged with <<');
          for (const member of Object.entries(map)) merged.push(member);
        }
      } else if (Object.hasOwn(own, String(key))) {
        const quoted = JSON.stringify(String(key).slice(0, 253));
        if (!isEqual(own[String(key)], value)) this.fail(at, `the key ${quoted} appears twice, with different values`);
        if (!this.isRereading && this.repeats++ < MOST_WARNINGS) this.repeated.push({ at, key: quoted });
      } else setField(own, String(key), value);
    }
    return merged.length === 0 ? own : { ...Object.fromEntries(merged), ...own };
  }

  private scalar({ kind, text, tag: fullTag }: YamlNode): Value {
    const tag = fullTag?.replace('tag:yaml.org,2002:', '');
    if (tag === 'binary') return Buffer.from(text, 'base64').toString();
    const isTyped = tag === undefined ? kind === 'plain' : ['int', 'float', 'bool', 'null'].includes(tag);
    return isTyped ? resolvePlain(text, this.reading) : text;
  }
}

/** Assigning to `__proto__` would set no field. */
function setField(fields: Record<string, Value>, key: string, value: Value): void {
  if (key !== '__proto__') fields[key] = value;
  else Object.defineProperty(fields, key, { value, enumerable: true, writable: true, configurable: true });
}
