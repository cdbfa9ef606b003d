import { parse, type Scalar } from 'yaml';

/** Go's parsers, and kustomize's output, treat U+2028 and U+2029 as line breaks that stay in the value. */
export const SEPARATOR = /[\u2028\u2029]/;

/** Turns each separator that Go wrote, which indentation or the next key follows, into a break that the library knows. */
export function withLineFeeds(text: string): string {
  return text.replace(/[\u2028\u2029](?=[ \n\u2028\u2029]|$|---\n|[a-zA-Z]+:[ \n])/g, '\n');
}

/** The text of a scalar whose source holds a separator. */
export function withSeparators({ type, srcToken, source: parsed }: Scalar.Parsed, source: string): string {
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

/** The text of a literal block whose lines may end in separators. `source` starts at the `|`. */
function decodeLiteral(source: string, indent: number): string {
  const [header = '', ...lines] = source.replaceAll('\r\n', '\n').split(/(?<=[\n\u2028\u2029])/);
  const text = lines.map((line) => line.replace(new RegExp(`^ {0,${indent}}`), '')).join('');
  const chomping = /^\|\d?([-+])/.exec(header)?.[1];
  if (chomping === '+') return text;
  let end = text.length;
  while (end > 0 && '\n\u2028\u2029'.includes(text.charAt(end - 1))) end--;
  return text.slice(0, chomping === '-' ? end : end + 1);
}

/** The pieces of a quoted or plain scalar's source, with the separators between them and the folding undone. */
function splitFolded(source: string): string[] {
  const pieces = source.replaceAll('\r\n', '\n').split(/([\u2028\u2029])/);
  return pieces.flatMap((piece, index) => {
    if (index % 2 === 1) return [piece];
    const start = index === 0 ? 0 : piece.search(/[^ \t\n]|$/);
    const breaks = (blank: string): string => blank.replace(/[ \t]/g, '');
    let end = piece.length;
    while (index < pieces.length - 1 && end > start && ' \t\n'.includes(piece.charAt(end - 1))) end--;
    // The first break after text is folded away; every other one stays.
    return [breaks(piece.slice(0, start)), piece.slice(start, end), breaks(piece.slice(end)).slice(1)];
  });
}
