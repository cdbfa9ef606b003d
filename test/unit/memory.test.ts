import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { hashOf } from '../../model/annotator/hash.js';
import { MAIN, run } from '../support/process.js';

/** Held whole by the YAML library, each of these inputs would need twice this heap or more. */
const inSmallHeap = (args, input) => run([process.execPath, '--max-old-space-size=40', MAIN, ...args], { input });

const PAIRS = 1500;
const items = Array.from({ length: PAIRS }, (_, n) => [
  configMap(`app-${n}`, { FOO: 'bar' }),
  workload('Deployment', `app-${n}`),
]).flat();
const list = { apiVersion: 'v1', kind: 'List', items };
const yamlOf = (value) => stringify(value, { aliasDuplicateObjects: false });

test.each([
  ['a List', () => yamlOf(list)],
  ['many documents', () => items.map(yamlOf).join('---\n')],
  ['a List in JSON', () => JSON.stringify(list)],
])('annotating %s takes little memory', async (_, input) => {
  const { code, stdout } = await inSmallHeap(['annotate', '--auto'], input());
  expect([code, stdout.match(/59m54fbgh2/g)?.length]).toEqual([0, PAIRS]);
});

const pairsOf = (depth) => (depth === 0 ? 1 : [pairsOf(depth - 1), pairsOf(depth - 1)]);

test.each([
  ['a dense list', new Array(200_000).fill(1), ''],
  ['lists of two lists', pairsOf(16), ''],
  ['a long quoted string', 'a line\n'.repeat(400_000), ''],
  ['a long run of blank lines', 1, '\n'.repeat(1_500_000)],
])('hashing %s takes little memory', async (_, spec, gap) => {
  const object = { apiVersion: 'v1', kind: 'X', metadata: { name: 'a' }, spec };
  const input = `apiVersion: v1\nkind: X\nmetadata: {name: a}\n${gap}spec: ${JSON.stringify(spec)}\n`;
  expect(await inSmallHeap(['hash'], input)).toMatchObject({
    code: 0,
    stdout: `${hashOf({ kind: 'X', object })}  x/a\n`,
  });
});
