import { CST, Lexer } from 'yaml';

/** A separator that Go wrote is followed by indentation or by the next key. */
const AS_BREAK = /[\u2028\u2029](?=[ \n\u2028\u2029]|$|---\n|[a-zA-Z]+:[ \n])/g;
const LONG_GAP = 50;
const LONG_STRING = 4096;

export function isBlank(type: string | null): boolean {
  return type === 'space' || type === 'newline' || type === 'comment';
}

/** What the parser is fed. Whatever stands in for a part of the text has its length, which keeps every offset. */
export function* lexemesOf(text: string, isJson: boolean): Generator<string> {
  let isContent = false;
  let blankLines = 0;
  let gap = 0;
  let line: string[] = [];
  for (const lexeme of new Lexer().lex(isJson ? text : text.replace(AS_BREAK, '\n'))) {
    const type: string | null = isContent ? null : CST.tokenType(lexeme);
    isContent = type === 'scalar';
    blankLines = isBlank(type) ? blankLines + Number(type === 'newline') : 0;
    // The parser keeps each blank or comment line until a value follows, so a long run of them becomes one.
    if (blankLines > LONG_GAP + Number(type === 'newline')) {
      line.push(lexeme);
      if (type === 'newline') [gap, line] = [gap + line.join('').length, []];
      continue;
    }
    if (gap > 0 || line.length > 0) {
      yield* [...oneLine(gap), ...line];
      [gap, line] = [0, []];
    }
    yield type === 'double-quoted-scalar' ? masked(lexeme) : lexeme;
  }
}

function oneLine(length: number): string[] {
  return length === 0 ? [] : ['#'.repeat(length - 1), '\n'].filter(Boolean);
}

/** The library spends 32 bytes on each character in double quotes, so a long string is left to `unmasked`. */
function masked(lexeme: string): string {
  if (lexeme.length < LONG_STRING) return lexeme;
  try {
    JSON.parse(lexeme);
    return `'${'x'.repeat(lexeme.length - 2)}'`;
  } catch {
    return lexeme;
  }
}

/** The text of a scalar that the parser saw in single quotes, if its source has double ones. */
export function unmasked(source: string): string | undefined {
  return source.startsWith('"') ? String(JSON.parse(source)) : undefined;
}
