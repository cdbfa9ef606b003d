import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { create } from 'tar';
import { obtain } from '../../deploy/sandbox/obtain.js';
import { PROGRAMS } from '../../deploy/sandbox/programs.js';
import { findProgram } from '../../worker/dev-server/find.js';
import { TEMPORAL } from '../../worker/dev-server/server.js';
import { run } from '../support/process.js';

const SCRIPT = '#!/bin/sh\necho hello\n';
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const folder = mkdtempSync(join(tmpdir(), 'rollkeeper-programs-'));
const files = new Map();
const server = createServer((request, response) =>
  response.writeHead(files.has(request.url) ? 200 : 404).end(files.get(request.url)),
);

beforeAll(async () => {
  mkdirSync(join(folder, 'tool-1.0'));
  writeFileSync(join(folder, 'tool-1.0', 'tool'), SCRIPT, { mode: 0o755 });
  await create({ gzip: true, cwd: folder, file: join(folder, 'tool.tar.gz') }, ['tool-1.0']);
  const archive = readFileSync(join(folder, 'tool.tar.gz'));
  files.set('/tool', SCRIPT).set('/tool.sha256', sha256(SCRIPT)).set('/wrong.sha256', sha256('other'));
  files
    .set('/tool.tar.gz', archive)
    .set('/SUMS', `${sha256('other')}  other.tar.gz\n${sha256(archive)}  tool.tar.gz\n`);
  await once(server.listen(0, '127.0.0.1'), 'listening');
});

afterAll(() => {
  server.close().closeAllConnections();
  rmSync(folder, { recursive: true });
});

function tool(file, sums) {
  const base = `http://127.0.0.1:${server.address().port}`;
  return {
    name: 'tool',
    folder: 'tool-1.0',
    conda: 'tool=1.0',
    release: () => ({ url: base + file, checksums: base + sums }),
    otherwise: 'Ask a friend.',
  };
}
const bare = () => ({ path: join(folder, 'nothing'), cache: mkdtempSync(join(folder, 'cache-')) });

test.each([
  ['/tool', '/tool.sha256'],
  ['/tool.tar.gz', '/SUMS'],
])('downloads %s, and finds it in the cache from then on', async (file, sums) => {
  const surroundings = bare();
  const path = await findProgram(tool(file, sums), surroundings);
  expect((await run([path])).stdout).toBe('hello\n');
  expect(await findProgram(tool('/gone', '/gone'), surroundings)).toBe(path);
});

test.each([
  ['/tool', '/wrong.sha256', /does not match its checksum/],
  ['/tool', '/SUMS', /lists no checksum/],
  ['/gone', '/tool.sha256', /HTTP 404.*Ask a friend/],
])('refuses %s with %s, and leaves nothing behind', async (file, sums, message) => {
  const surroundings = bare();
  await expect(findProgram(tool(file, sums), surroundings)).rejects.toThrow(message);
  expect(readdirSync(surroundings.cache)).toEqual([]);
});

test("the maker's release can go before conda-forge's", async () => {
  const path = mkdtempSync(join(folder, 'conda-'));
  writeFileSync(join(path, 'micromamba'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const tried = async (prefersRelease) => {
    const messages = [];
    const surroundings = { ...bare(), path, onInstall: (message) => messages.push(message) };
    await obtain({ ...tool('/tool', '/tool.sha256'), prefersRelease }, surroundings);
    return messages.some((message) => message.includes('conda-forge'));
  };
  expect([await tried(false), await tried(true)]).toEqual([true, false]);
});

test('the worker runs no package manager, and finds the Temporal that the sandbox got from one', async () => {
  const path = mkdtempSync(join(folder, 'conda-'));
  const script = 'while [ "$1" != --prefix ]; do shift; done; /bin/mkdir -p "$2/bin"; : > "$2/bin/temporal"';
  writeFileSync(join(path, 'micromamba'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const surroundings = { ...bare(), path, platform: { os: 'plan9', arch: 'amd64' } };
  await expect(findProgram(TEMPORAL, surroundings)).rejects.toThrow(/no build for plan9.*TEMPORAL_ADDRESS/);
  const installed = await obtain(PROGRAMS.temporal, surroundings);
  expect(await findProgram(TEMPORAL, surroundings)).toBe(installed);
});

test('PATH comes first', async () => {
  expect(await findProgram(tool('/gone', '/gone'), { ...bare(), path: join(folder, 'tool-1.0') })).toBe(
    join(folder, 'tool-1.0', 'tool'),
  );
});

test('an unsupported platform is told what to do instead', async () => {
  const surroundings = { ...bare(), platform: { os: 'darwin', arch: 'arm64' } };
  await expect(obtain(PROGRAMS['kube-apiserver'], surroundings)).rejects.toThrow(
    /no build for darwin\/arm64.*micromamba.*rollkeeper setup/,
  );
});
