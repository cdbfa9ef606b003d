import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { hashOf } from '../../model/annotator/hash.js';
import { MAIN, run } from '../support/process.js';

const inHeapOf = (megabytes, args, input) =>
  run([process.execPath, `--max-old-space-size=${megabytes}`, MAIN, ...args], { input });

const PAIRS = 1500;
const items = Array.from({ length: PAIRS }, (_, n) => [
  configMap(`app-${n}`, { FOO: 'bar' }),
  workload('Deployment', `app-${n}`),
]).flat();
const list = { apiVersion: 'v1', kind: 'List', items };
const yamlOf = (value) => stringify(value, { aliasDuplicateObjects: false });

test.each([
  ['a List', 160, () => yamlOf(list)],
  ['many documents', 40, () => items.map(yamlOf).join('---\n')],
  ['a List in JSON', 160, () => JSON.stringify(list)],
])('annotating %s fits a heap of %d MiB', async (_, heap, input) => {
  const { code, stdout } = await inHeapOf(heap, ['annotate', '--auto'], input());
  expect([code, stdout.match(/59m54fbgh2/g)?.length]).toEqual([0, PAIRS]);
});

const pairsOf = (depth) => (depth === 0 ? 1 : [pairsOf(depth - 1), pairsOf(depth - 1)]);

test.each([
  ['a dense list', new Array(200_000).fill(1), ''],
  ['lists of two lists', pairsOf(16), ''],
  ['a long quoted string', 'a line\n'.repeat(400_000), ''],
  ['a long run of blank lines', 1, '\n'.repeat(1_500_000)],
])('hashing %s fits a heap of 200 MiB', async (_, spec, gap) => {
  const object = { apiVersion: 'v1', kind: 'X', metadata: { name: 'a' }, spec };
  const input = `apiVersion: v1\nkind: X\nmetadata: {name: a}\n${gap}spec: ${JSON.stringify(spec)}\n`;
  expect(await inHeapOf(200, ['hash'], input)).toMatchObject({
    code: 0,
    stdout: `${hashOf({ kind: 'X', object })}  x/a\n`,
  });
});

test('a document past the limit is refused before it fills the heap, though the same text fits as several', async () => {
  const object = 'apiVersion: v1\nkind: X\nmetadata: {name: a}\n';
  const half = `${object}${`#${'x'.repeat(16)}\n`.repeat(900_000)}`;
  expect(await inHeapOf(512, ['hash'], `${half}---\n${half}`)).toMatchObject({ code: 0 });
  expect(await inHeapOf(100, ['hash'], `${object}---\n${half}spec: [${'1,'.repeat(5_000_000)}]`)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/stdin:4: this document is larger than the limit of 5 million tokens.*Split it/),
  });
});
