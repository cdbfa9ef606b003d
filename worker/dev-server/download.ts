import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { chmod, rename } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import redirecting from 'follow-redirects';
import { EGRESS } from '../../kube/kubeconfig/egress.js';
import { MINUTE } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';

/** A maker's release file: a program, or a tar.gz that holds one. */
export interface Release {
  url: string;
  /** Where the maker lists its SHA-256. */
  checksums: string;
}

/** Leaves the program `name` in `folder`. Nothing is unpacked or made executable before its checksum matches. */
export async function download({ url, checksums }: Release, name: string, folder: string): Promise<void> {
  const expected = checksumFor(basename(url), await text(await get(checksums)));
  if (!expected) throw new PlainError(`${checksums} lists no checksum for ${basename(url)}`);
  const file = join(folder, 'download');
  const hash = createHash('sha256');
  const body = (await get(url)) as AsyncIterable<Buffer>;
  await pipeline(async function* () {
    for await (const chunk of body) {
      hash.update(chunk);
      yield chunk;
    }
  }, createWriteStream(file));
  if (hash.digest('hex') !== expected) throw new PlainError(`${url} does not match its checksum, and was discarded`);

  if (url.endsWith('.tar.gz')) await unpack(file, name, folder);
  else await rename(file, join(folder, name));
  await chmod(join(folder, name), 0o755);
}

async function get(url: string): Promise<IncomingMessage> {
  const signal = AbortSignal.timeout(10 * MINUTE);
  const request = redirecting[url.startsWith('https:') ? 'https' : 'http'].get(url, { agents: EGRESS, signal });
  const [response] = (await once(request, 'response').catch((error: unknown) => {
    throw new PlainError(
      `cannot download ${url}: ${messageOf(error instanceof AggregateError ? error.errors[0] : error)}`,
    );
  })) as [IncomingMessage];
  // Whoever reads the body hears of a later failure from the response.
  request.on('error', () => undefined);
  if (response.statusCode === 200) return response;
  response.destroy();
  throw new PlainError(`cannot download ${url}: HTTP ${response.statusCode}`);
}

/** The list is in `sha256sum`'s format, or is a lone digest. */
function checksumFor(file: string, list: string): string | undefined {
  const lines = list
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(/\s+\*?/));
  return lines.find(([, listed]) => (listed === undefined ? lines.length === 1 : basename(listed) === file))?.[0];
}

async function unpack(file: string, name: string, folder: string): Promise<void> {
  const { extract } = await import('tar');
  const paths: string[] = [];
  await extract({
    file,
    cwd: folder,
    filter: (path, entry) =>
      'type' in entry && entry.type === 'File' && basename(path) === name && paths.push(path) > 0,
  });
  if (!paths[0]) throw new PlainError(`the archive holds no ${name}`);
  await rename(join(folder, paths[0]), join(folder, name));
}
