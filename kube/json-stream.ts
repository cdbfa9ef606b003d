import { KubeError } from './errors.js';

type Chunks = AsyncIterable<Buffer>;

const [QUOTE, BACKSLASH, NEWLINE, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('"\\\n{}[]');

export function parseJson(parts: Buffer[]): unknown {
  try {
    return JSON.parse((parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts)).toString());
  } catch {
    // The parser's own message quotes its input, which may be a Secret.
    throw new KubeError(0, 'the API server sent a reply that is cut short or is not JSON');
  }
}

/** Hands over the events of a watch, which come one to a line. Temporal's SDK makes every promise dear, so it yields none. */
export async function splitLines(chunks: Chunks, onLine: (line: unknown) => void): Promise<void> {
  let parts: Buffer[] = [];
  for await (const chunk of chunks) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE ?? 0, start)) !== -1; start = end + 1) {
      onLine(parseJson([...parts, chunk.subarray(start, end)]));
      parts = [];
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  }
}

/**
 * Hands over the items of a list one by one, and returns the rest of it. One page of ConfigMaps can
 * be 500 MB, so it is never in memory whole.
 */
export async function splitList(chunks: Chunks, onItem: (item: unknown) => void): Promise<unknown> {
  const envelope: Buffer[] = [];
  let item: Buffer[] | undefined;
  let depth = 0;
  let inList = false;
  let inString = false;
  let escaped = false;
  for await (const chunk of chunks) {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (inString) {
        inString = escaped || byte !== QUOTE;
        escaped = !escaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        inString = true;
      } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        if (++depth === 2) inList = byte === OPEN_LIST;
        if (depth !== 3 || !inList) continue;
        envelope.push(Buffer.from(`${chunk.toString('latin1', start, at)} 0 `, 'latin1'));
        [item, start] = [[], at];
      } else if ((byte === CLOSE_OBJECT || byte === CLOSE_LIST) && --depth === 2 && item) {
        onItem(parseJson([...item, chunk.subarray(start, at + 1)]));
        [item, start] = [undefined, at + 1];
      }
    }
    (item ?? envelope).push(chunk.subarray(start));
  }
  return parseJson(envelope);
}
