import {
  Composer,
  CST,
  isAlias,
  isMap,
  isPair,
  isScalar,
  Parser,
  type Document,
  type ParsedNode,
  type Scalar,
} from 'yaml';
import { isBlank, lexemesOf, unmasked } from './lexemes.js';
import { SEPARATOR, withSeparators } from './separators.js';
import { noSiblings, Tree, YamlNode, type Kind, type Siblings } from './tree.js';

export const MOST_DEPTH = 100;
export const TOO_DEEP = `nested more than ${MOST_DEPTH} levels deep`;
/** In characters. The library's objects for so little text die young, which costs the least. */
const PIECE = 4096;
/** Valid YAML finishes an item long before this many lexemes. */
const MOST_UNFINISHED = 200_000;
const OPTIONS = {
  schema: 'failsafe',
  resolveKnownTags: false,
  uniqueKeys: false,
  merge: false,
  keepSourceTokens: true,
};

type Collection = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

/**
 * Parses a file into a tree. The YAML library holds a document whole, at a hundred times its size. So after each
 * piece of text, the finished items of every open collection are taken from its parser and moved into the tree.
 */
export class PieceParser {
  private readonly parser = new Parser();
  private readonly composer = new Composer(OPTIONS);
  private readonly tree: Tree;
  private readonly isJson: boolean;
  /** Of each collection that has lost items: where it began, and those items. */
  private readonly moved = new WeakMap<CST.Token, { start: number; children: Siblings }>();
  private unfinished = 0;
  /** Parsing stops at a token that belongs nowhere, but a fault before it is the one to report. */
  private stray?: CST.ErrorToken;

  constructor(
    private readonly text: string,
    private readonly fail: (offset: number, problem: string) => never,
    private readonly piece = PIECE,
  ) {
    this.tree = new Tree(text);
    this.isJson = /^\s*(\{\s*"|\[\s*\{)/.test(text);
  }

  /** The root of each document. */
  *roots(): Generator<YamlNode> {
    for (const document of this.composer.compose(this.tokens())) {
      const contents = this.contentsOf(document);
      if (contents) yield new YamlNode(this.tree, this.record(contents));
    }
    if (this.stray) this.fail(this.stray.offset, describe(this.stray.message));
  }

  private *tokens(): Generator<CST.Token> {
    const { parser } = this;
    let closed = false;
    let pieceStart = 0;
    for (const lexeme of lexemesOf(this.text, this.isJson)) {
      // JSON objects may simply follow one another, as jq prints them.
      if (this.isJson && lexeme === '{' && closed) yield* [...parser.end(), ...parser.next(CST.DOCUMENT)];
      if (lexeme.trim() !== '') closed = lexeme === '}';
      for (const token of parser.next(lexeme)) {
        if (token.type === 'error') this.stray ??= token;
        if (token.type === 'document') this.unfinished = 0;
        yield token;
      }
      if (this.stray) break;
      if (parser.stack.length > MOST_DEPTH + 2) this.fail(parser.offset, TOO_DEEP);
      if (++this.unfinished > MOST_UNFINISHED) this.fail(parser.offset, 'not YAML: a long run of marks holds no value');
      if (parser.offset - pieceStart < this.piece) continue;
      pieceStart = parser.offset;
      for (const token of parser.stack) if (CST.isCollection(token)) this.moveFinishedItems(token);
    }
    yield* parser.end();
  }

  private moveFinishedItems(open: Collection): void {
    const items: CST.CollectionItem[] = open.items;
    // The parser may still add a comment to an item, until the next one has begun.
    const finished = items.findLastIndex(({ start, sep }) => sep ?? start.some(({ type }) => !isBlank(type)));
    if (finished <= this.standInsOf(open)) return;
    const part = this.compose({ ...open, items: items.splice(0, finished) } as Collection);
    if (!part) return;
    const moved = this.moved.get(open) ?? { start: open.offset, children: noSiblings() };
    this.recordChildren(part, moved.children, this.standInsOf(open));
    this.moved.set(open, moved);
    this.unfinished = 0;
    // The next item is checked against what is before it: an item for its comma, or an end for its key's length.
    if (open.type === 'flow-collection')
      items.unshift({ start: [], key: { type: 'scalar', offset: open.offset, indent: 0, source: '' }, sep: [] });
    else open.offset = part.range[1];
  }

  private standInsOf(token: CST.Token | undefined): number {
    return token?.type === 'flow-collection' && this.moved.has(token) ? 1 : 0;
  }

  /** Has the library finish and check a part of a collection as if it were a document. */
  private compose(part: Collection): ParsedNode | null {
    if (part.type === 'flow-collection')
      part.end = [
        part.start.source === '{'
          ? { ...part.start, type: 'flow-map-end', source: '}' }
          : { ...part.start, type: 'flow-seq-end', source: ']' },
      ];
    const [parser, composer] = [new Parser(), new Composer(OPTIONS)];
    parser.stack.push({ type: 'document', offset: part.offset, start: [] }, part);
    composer.streamInfo().directives.tags = this.composer.streamInfo().directives.tags;
    const [document] = composer.compose(parser.end());
    return document ? this.contentsOf(document) : null;
  }

  private contentsOf({ contents, errors: [error] }: Document.Parsed): ParsedNode | null {
    if (!error) return contents;
    return this.fail(
      error.pos[0],
      error.code === 'BAD_DQ_ESCAPE' ? 'invalid escape sequence' : describe(error.message),
    );
  }

  private record(node: ParsedNode | null): number {
    if (node === null) return this.tree.add('absent', 0, 0);
    const [start, end] = node.range;
    if (isAlias(node)) return this.tree.add('alias', start, end);
    const { anchor, tag, srcToken } = node;
    const details = anchor === undefined && tag === undefined ? undefined : { anchor, tag };
    if (isScalar(node)) {
      const kind = node.type === 'PLAIN' ? 'plain' : 'string';
      const text = this.textOf(node);
      if (text === this.tree.verbatim(kind, start, end)) return this.tree.add(kind, start, end, details);
      // A string that was built by appending holds on to all its parts, and a copy does not.
      return this.tree.add(kind, start, end, { ...details, text: structuredClone(text) });
    }
    const moved = srcToken && this.moved.get(srcToken);
    const children = moved?.children ?? noSiblings();
    this.recordChildren(node, children, this.standInsOf(srcToken));
    const kind: Kind = `${node.flow ? 'flow' : 'block'}-${isMap(node) ? 'map' : 'seq'}`;
    return this.tree.add(kind, moved?.start ?? start, end, details, children);
  }

  private recordChildren(node: ParsedNode, siblings: Siblings, skipped: number): void {
    if (isAlias(node) || isScalar(node)) return;
    for (const item of node.items.slice(skipped))
      for (const child of isPair(item) ? [item.key, item.value] : [item])
        this.tree.append(siblings, this.record(child));
  }

  private textOf(node: Scalar.Parsed): string {
    const source = this.text.slice(node.range[0], node.range[1]);
    if (!this.isJson && SEPARATOR.test(source)) return withSeparators(node, source);
    return (node.type === 'QUOTE_SINGLE' ? unmasked(source) : undefined) ?? node.source;
  }
}

/** A few of the parser's messages end in a piece of the input. */
function describe(message: string): string {
  return message.replace(/: .*| ["'].{4,}/s, '');
}
