import { isEqual } from 'es-toolkit/predicate/isEqual';
import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { PlainError } from '../errors.js';
import { isJson, isMerge, MOST_DEPTH, rootsOf, startOf, TOO_DEEP } from './parser.js';
import { resolvePlain, type Dialect, type Value } from './scalars.js';
import { SEPARATOR, withSeparators } from './separators.js';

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
  private readonly hasSeparators: boolean;
  private weight = 0;
  private aliased = 0;
  private deepest = 0;
  /** The place that was last asked for, since the next is usually a little further on. */
  private cursor = { offset: 0, line: 1 };

  constructor(
    readonly name: string,
    readonly text: string,
    private readonly dialect: Dialect = 'kubernetes',
  ) {
    this.hasSeparators = SEPARATOR.test(text) && !isJson(text);
  }

  /** The documents that are not empty. A syntax tree says where the parts are, and is too large to be kept. */
  *documents(): Generator<{ node: ParsedNode; value: Value }> {
    for (const node of rootsOf(this.text, (offset, problem) => this.fail(offset, problem))) {
      this.anchors = new Map();
      const value = this.convert(node, 0);
      if (value !== null) yield { node, value };
    }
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

  private convert(node: ParsedNode | null, depth: number): Value {
    if (node === null) return null;
    if (depth > MOST_DEPTH) this.fail(startOf(node), TOO_DEEP);
    if (isAlias(node)) {
      const anchor = this.anchors.get(node.source) ?? this.fail(startOf(node), 'an alias refers to no finished anchor');
      this.weight += anchor.weight;
      this.aliased += anchor.weight;
      this.deepest = Math.max(this.deepest, depth + anchor.depth);
      if (this.aliased > MOST_ALIASED) this.fail(startOf(node), 'aliases expand to more than 10 MB');
      return depth + anchor.depth > MOST_DEPTH ? this.fail(startOf(node), TOO_DEEP) : anchor.value;
    }
    const { weight, deepest } = this;
    this.deepest = depth;
    const value = isScalar(node)
      ? this.scalar(node)
      : isMap(node)
        ? this.map(node, depth)
        : node.items.map((item) => this.convert(item, depth + 1));
    this.weight += VALUE_WEIGHT + (typeof value === 'string' ? value.length : 0);
    if (node.anchor)
      this.anchors.set(node.anchor, { value, weight: this.weight - weight, depth: this.deepest - depth });
    this.deepest = Math.max(this.deepest, deepest);
    return value;
  }

  private map(node: YAMLMap.Parsed, depth: number): Value {
    const own: Record<string, Value> = {};
    const merged: [string, Value][] = [];
    for (const entry of node.items) {
      const at = startOf(entry.key);
      const key = this.convert(entry.key, depth + 1);
      const value = this.convert(entry.value, depth + 1);
      if (typeof key === 'object') this.fail(at, 'a key must be text');
      if (isMerge(entry)) {
        // Of several maps that are merged in, the first wins.
        for (const map of [value].flat().reverse()) {
          if (typeof map !== 'object' || map === null || Array.isArray(map))
            this.fail(at, 'only maps can be merged with <<');
          for (const member of Object.entries(map)) merged.push(member);
        }
      } else if (Object.hasOwn(own, String(key))) {
        const quoted = JSON.stringify(String(key).slice(0, 253));
        if (!isEqual(own[String(key)], value)) this.fail(at, `the key ${quoted} appears twice, with different values`);
        if (this.repeats++ < MOST_WARNINGS) this.repeated.push({ at, key: quoted });
      } else setField(own, String(key), value);
    }
    return merged.length === 0 ? own : { ...Object.fromEntries(merged), ...own };
  }

  private scalar(node: Scalar.Parsed): Value {
    const source = this.hasSeparators ? this.text.slice(node.range[0], node.range[1]) : '';
    // The library builds a string by appending, so that it holds on to all its parts. A copy does not.
    const parsed = node.type === 'PLAIN' ? node.source : structuredClone(node.source);
    const text = SEPARATOR.test(source) ? withSeparators(node, source) : parsed;
    const tag = node.tag?.replace('tag:yaml.org,2002:', '');
    if (tag === 'binary') return Buffer.from(text, 'base64').toString();
    const isTyped = tag === undefined ? node.type === 'PLAIN' : ['int', 'float', 'bool', 'null'].includes(tag);
    return isTyped ? resolvePlain(text, this.dialect) : text;
  }
}

/** Assigning to `__proto__` would set no field. */
function setField(fields: Record<string, Value>, key: string, value: Value): void {
  if (key !== '__proto__') fields[key] = value;
  else Object.defineProperty(fields, key, { value, enumerable: true, writable: true, configurable: true });
}
