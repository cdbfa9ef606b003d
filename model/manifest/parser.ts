import { Composer, CST, isScalar, Lexer, Parser, type Document, type Pair, type ParsedNode } from 'yaml';
import { SEPARATOR, withLineFeeds } from './separators.js';

export const MOST_DEPTH = 100;
export const TOO_DEEP = `nested more than ${MOST_DEPTH} levels deep`;
/** The library holds a document whole, and its memory goes by tokens. docs/annotator.md has the figures. */
const MOST_TOKENS = 5_000_000;
/** Long text takes memory too, so it counts as a token for each so many characters. */
const TOKEN_LENGTH = 16;
/** Each of these makes a collection or an entry, and so counts as three. */
const HEAVY = /^[[{,:?-]$/;
const TOO_LARGE =
  'this document is larger than the limit of 5 million tokens, which is about 10 MB of YAML. ' +
  'Split it into several documents or files.';
/** Scalars stay text, and keys stay as they are written: `YamlFile` gives them the meaning that Go does. */
const OPTIONS = { schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false, merge: false };

export type Entry = Pair<ParsedNode, ParsedNode | null>;
type Fail = (offset: number, problem: string) => never;

/** The root of each document, one at a time, so that a file takes only the memory of its largest ones. */
export function* rootsOf(text: string, fail: Fail): Generator<ParsedNode> {
  if (text.includes('\0'))
    fail(text.indexOf('\0'), 'YAML cannot hold a NUL character. If this is UTF-16, save it as UTF-8.');
  refuseLargeDocuments(text, fail);
  const documents = new Composer({ ...OPTIONS, keepSourceTokens: SEPARATOR.test(text) }).compose(
    tokensOf(text, fail),
    true,
  );
  for (let document; (document = nextOf(documents));) {
    const [error] = document.errors;
    if (error) fail(error.pos[0], error.code === 'BAD_DQ_ESCAPE' ? 'invalid escape sequence' : describe(error.message));
    if (document.contents) yield document.contents;
  }
}

/** Counting takes a fraction of the time of parsing, and no memory. */
function refuseLargeDocuments(text: string, fail: Fail): void {
  let [start, offset, size, isContent] = [0, 0, 0, false];
  for (const lexeme of lexemesOf(text)) {
    const type: string | null = lexeme === null || isContent ? null : CST.tokenType(lexeme);
    if (lexeme === null || type === 'doc-start' || type === 'doc-end') [start, size] = [offset, 0];
    isContent = type === 'scalar';
    size += type && HEAVY.test(lexeme ?? '') ? 3 : Math.ceil((lexeme?.length ?? 0) / TOKEN_LENGTH);
    if (size > MOST_TOKENS) fail(start, TOO_LARGE);
    if (!isContent && type !== 'doc-mode' && type !== 'flow-error-end') offset += lexeme?.length ?? 0;
  }
}

/** The library makes an Error of every fault. With their stacks, those of 4 MB of stray marks fill a heap of 2 GiB. */
function nextOf(documents: Generator<Document.Parsed, void>): Document.Parsed | undefined {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return documents.next().value ?? undefined;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Feeds the parser by hand, since it recurses: deep nesting must be refused before the stack runs out. */
function* tokensOf(text: string, fail: Fail): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemesOf(text)) {
    for (const token of lexeme === null ? parser.end() : parser.next(lexeme)) {
      yield token;
      // The first error is all that is reported.
      if (token.type === 'error') return yield* parser.end();
    }
    if (parser.stack.length > MOST_DEPTH + 2) fail(parser.offset, TOO_DEEP);
  }
}

/** With null where the input ends. JSON objects may follow one another, as jq prints them, and each is an input. */
function* lexemesOf(text: string): Generator<string | null> {
  const json = isJson(text);
  let previous = '';
  for (const lexeme of new Lexer().lex(json ? text : withLineFeeds(text))) {
    if (json && previous === '}' && lexeme === '{') yield* [null, CST.DOCUMENT];
    if (json && lexeme.trim() !== '') previous = lexeme;
    yield lexeme;
  }
  yield null;
}

export function isJson(text: string): boolean {
  return /^\s*(\{\s*"|\[\s*\{)/.test(text);
}

/** A few of the parser's messages end in a piece of the input. */
function describe(message: string): string {
  return message.replace(/: .*| ["'].{4,}/s, '');
}

export function startOf(node: ParsedNode): number {
  return node.range[0];
}

/** A key as it is written, or '' if it is no scalar. */
export function keyOf({ key }: Entry): string {
  return isScalar(key) ? key.source : '';
}

export function isMerge({ key }: Entry): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}
