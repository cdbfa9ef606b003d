import {
  Composer,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  parse,
  Parser,
  CST,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { PlainError } from '../errors.js';
import { decodeLiteral, resolvePlain, SEPARATOR, splitFolded, type Dialect, type Value } from './scalars.js';

export const MOST_DEPTH = 100;
/** How many values, and characters of text, the aliases of one file may add. */
const MOST_ALIASED = 10_000_000;
/** What one value counts against that limit, besides its text. */
const VALUE_WEIGHT = 10;

interface Anchor {
  value: Value;
  weight: number;
  depth: number;
}

/** One file of YAML or JSON. Its errors give the line, and never quote the text, which may be a Secret. */
export class YamlFile {
  private anchors = new Map<string, Anchor>();
  private readonly counted = new WeakSet<ParsedNode>();
  private reading: Dialect = 'kubernetes';
  private weight = 0;
  private aliased = 0;
  private deepest = 0;
  private readonly isJson: boolean;

  constructor(
    readonly name: string,
    readonly text: string,
    private readonly dialect: Dialect = 'kubernetes',
  ) {
    this.isJson = /^\s*(\{\s*"|\[\s*\{)/.test(text);
  }

  /** The documents that are not empty, each with the syntax tree that says where its parts are. */
  *documents(): Generator<{ node: ParsedNode; value: Value }> {
    const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, merge: false, keepSourceTokens: true });
    for (const { contents, errors } of composer.compose(this.tokens())) {
      const [error] = errors;
      if (error) this.fail(error.pos[0], describe(error.code, error.message));
      const value = contents && this.read(contents, this.dialect);
      if (contents && value !== null) yield { node: contents, value };
    }
  }

  /** What one of this file's documents means in a dialect. */
  read(root: ParsedNode, dialect: Dialect): Value {
    this.anchors = new Map();
    this.reading = dialect;
    // A document that is read a second time has been counted already.
    const { aliased } = this;
    if (this.counted.has(root)) this.aliased = 0;
    const value = this.convert(root, 0);
    if (this.counted.has(root)) this.aliased = aliased;
    this.counted.add(root);
    return value;
  }

  place(offset: number): string {
    return `${this.name}:${this.text.slice(0, offset).split('\n').length}`;
  }

  fail(offset: number, problem: string): never {
    throw new PlainError(`${this.place(offset)}: ${problem}`);
  }

  /** Stops at the first token that is too deep, before the rest is parsed. */
  private *tokens(): Generator<CST.Token> {
    // A separator that Go wrote is followed by indentation or by the next key. Swapping it keeps every offset.
    const asBreak = /[\u2028\u2029](?=[ \n\u2028\u2029]|$|---\n|[a-zA-Z]+:[ \n])/g;
    const parser = new Parser();
    let closed = false;
    for (const lexeme of new Lexer().lex(this.isJson ? this.text : this.text.replace(asBreak, '\n'))) {
      // JSON objects may simply follow one another, as jq prints them.
      if (this.isJson && lexeme === '{' && closed) yield* [...parser.end(), ...parser.next(CST.DOCUMENT)];
      if (lexeme.trim() !== '') closed = lexeme === '}';
      yield* parser.next(lexeme);
      if (parser.stack.length > MOST_DEPTH + 2) this.tooDeep(parser.offset);
    }
    yield* parser.end();
  }

  private tooDeep(offset: number): never {
    this.fail(offset, `nested more than ${MOST_DEPTH} levels deep`);
  }

  private convert(node: ParsedNode | null, depth: number): Value {
    if (node === null) return null;
    if (depth > MOST_DEPTH) this.tooDeep(node.range[0]);
    if (isAlias(node)) {
      const anchor = this.anchors.get(node.source) ?? this.fail(node.range[0], 'an alias refers to no finished anchor');
      this.weight += anchor.weight;
      this.aliased += anchor.weight;
      this.deepest = Math.max(this.deepest, depth + anchor.depth);
      if (this.aliased > MOST_ALIASED) this.fail(node.range[0], 'aliases expand to more than 10 MB');
      return depth + anchor.depth > MOST_DEPTH ? this.tooDeep(node.range[0]) : anchor.value;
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
    const own = new Map<string, Value>();
    const merged: [string, Value][] = [];
    for (const pair of node.items) {
      const [at] = pair.key.range;
      const key = this.convert(pair.key, depth + 1);
      const value = this.convert(pair.value, depth + 1);
      if (typeof key === 'object') this.fail(at, 'a key must be text');
      if (isMergeKey(pair.key)) {
        // Of several maps that are merged in, the first wins.
        for (const map of [value].flat().reverse()) {
          if (typeof map !== 'object' || map === null || Array.isArray(map))
            this.fail(at, 'only maps can be merged with <<');
          for (const entry of Object.entries(map)) merged.push(entry);
        }
      } else if (own.has(String(key)))
        this.fail(at, `the key ${JSON.stringify(String(key).slice(0, 253))} appears twice`);
      else own.set(String(key), value);
    }
    return Object.fromEntries([...merged, ...own]);
  }

  private scalar(node: Scalar.Parsed): Value {
    const source = this.isJson ? '' : this.text.slice(node.range[0], node.range[1]);
    const text = SEPARATOR.test(source) ? withSeparators(node, source) : node.source;
    const tag = node.tag?.replace('tag:yaml.org,2002:', '');
    if (tag === 'binary') return Buffer.from(text, 'base64').toString();
    const isTyped = tag === undefined ? node.type === 'PLAIN' : ['int', 'float', 'bool', 'null'].includes(tag);
    return isTyped ? resolvePlain(text, this.reading) : text;
  }
}

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}

function withSeparators({ type, srcToken, source: parsed }: Scalar.Parsed, source: string): string {
  if (type === 'BLOCK_LITERAL' && srcToken?.type === 'block-scalar') {
    const stated = /^\|[-+]?(\d)/.exec(source)?.[1];
    const found = /[\n\u2028\u2029]( *)[^ \r\n\u2028\u2029]/.exec(source)?.[1]?.length ?? 0;
    return decodeLiteral(source, stated ? srcToken.indent + Number(stated) : found);
  }
  if (type === 'BLOCK_FOLDED') return parsed;
  const quote = type === 'PLAIN' ? '' : source.charAt(0);
  const unquote = (piece: string): string =>
    quote
      ? String(parse(quote + piece + quote, { schema: 'failsafe', logLevel: 'silent' }))
      : piece.replace(/\n\s*/g, ' ');
  return splitFolded(source.slice(quote.length, source.length - quote.length))
    .map((piece) => (/^[\n\u2028\u2029]*$/.test(piece) ? piece : unquote(piece)))
    .join('');
}

/** A few of the parser's messages end in a piece of the input. */
function describe(code: string, message: string): string {
  return code === 'BAD_DQ_ESCAPE' ? 'invalid escape sequence' : message.replace(/: .*| ["'].{4,}/s, '');
}
