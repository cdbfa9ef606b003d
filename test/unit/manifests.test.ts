import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { readManifests } from '../../client/manifests.js';
import { YamlFile } from '../../model/manifest/document.js';
import { manifestsIn } from '../../model/manifest/objects.js';
import { splice } from '../../model/manifest/splice.js';
import { folderOf } from '../support/files.js';

const one = (name) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  text: |\n    Grüße\n    two\n`;
const read = (text, dialect) => manifestsIn(new YamlFile('in.yaml', text, dialect));
const valueOf = (yaml, dialect) => read(`apiVersion: v1\nkind: X\nvalue: ${yaml}\n`, dialect)[0].object.value;

test('files as people save them read like a clean one', async () => {
  const clean = `${one('a')}---\n${one('b')}`;
  const objects = read(clean).map(({ object }) => object);
  const forms = {
    bom: `\uFEFF${clean}`,
    joined: `\uFEFF${one('a')}---\n\uFEFF${one('b')}`,
    crlf: clean.replaceAll('\n', '\r\n'),
    cr: clean.replaceAll('\n', '\r'),
    blanks: `# a comment\n---\n---\n${one('a')}---\n# Source: empty.yaml\n---\n${one('b')}...\n`,
    unterminated: clean.trimEnd(),
    list: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }, undefined, '\t'),
    array: JSON.stringify(objects),
    stream: objects.map((object) => JSON.stringify(object, undefined, 2)).join('\n'),
  };
  const folder = folderOf(forms);
  for (const form of Object.keys(forms))
    expect([form, (await readManifests([join(folder, form)])).map(({ object }) => object)]).toEqual([form, objects]);
});

test.each([
  ['UTF-16', Buffer.from(`\uFEFF${one('a')}`, 'utf16le'), 'in.yaml: not UTF-8 text. Save it as UTF-8.'],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${one('a')}`, 'utf16le').swap16(), 'in.yaml: not UTF-8 text'],
  ['UTF-16 with no mark', Buffer.from('kind: X\n', 'utf16le'), /in\.yaml:1: .*NUL.*save it as UTF-8/],
  ['Latin-1', Buffer.from(one('a'), 'latin1'), 'in.yaml: not UTF-8 text'],
])('%s is refused', async (_, bytes, message) => {
  await expect(readManifests([folderOf({ 'in.yaml': bytes })])).rejects.toThrow(message);
});

test('a folder is read in name order, without hidden files or other kinds', async () => {
  const folder = folderOf({ 'b.yml': one('b'), 'README.md': '# no', '.hidden.yaml': '{' });
  mkdirSync(join(folder, 'a'));
  writeFileSync(join(folder, 'a', 'z.yaml'), one('z'));
  expect((await readManifests([folder])).map(({ name }) => name)).toEqual(['z', 'b']);
});

test.each([
  ['0644', 420],
  ['0o17', 15],
  ['1_000', 1000],
  ['0x1F', 31],
  ['1e3', 1000],
  ['yes', true],
  ['off', false],
  ['2024-01-02', '2024-01-02'],
  ['12:30', '12:30'],
  ['"0644"', '0644'],
  ['!!str 1', '1'],
  ['9007199254740993', 9007199254740993n],
  ['~', null],
])('%s is read as Kubernetes reads it', (text, value) => {
  expect(valueOf(text)).toBe(value);
});

test('anchors and merge keys are expanded', () => {
  expect(valueOf('[&a {x: 1, z: 2}, {<<: *a, z: 3}]')).toEqual([
    { x: 1, z: 2 },
    { x: 1, z: 3 },
  ]);
});

test.each([
  [`${one('a')}---\napiVersion: v1\nkind: [\n`, /^in\.yaml:1\d: /],
  [`${one('a')}  text: again\n`, /^in\.yaml:9: the key "text" appears twice/],
  [`${one('a')}---\nkind: Secret\n`, /^in\.yaml:10: not a Kubernetes object: apiVersion/],
  ['just words', /^in\.yaml:1: expected a Kubernetes object/],
  [`a: ${'['.repeat(100_000)}`, /nested more than 100 levels deep/],
  [
    Array.from({ length: 30 }, (_, n) => `a${n}: &a${n} [${n ? `*a${n - 1}, *a${n - 1}` : 'x'}]`).join('\n'),
    /aliases expand to more/,
  ],
  ['a: &a [*a]', /refers to no finished anchor/],
  [`a: [${'1,\n '.repeat(2000)}"b" "c", ${'1, '.repeat(2000)}]`, /^in\.yaml:2001: Missing ,/],
  [`a: [${','.repeat(300_000)}]`, /^in\.yaml:1: Unexpected , in flow sequence/],
])('bad input %# is refused with its place', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('a tag that Go passes over leaves a list a list', () => {
  expect(valueOf('!!omap [a: 1]')).toEqual([{ a: 1 }]);
});

test('long strings and long runs of blank lines keep their meaning, and the lines after them their numbers', () => {
  const long = 'a "line"\\\n\u{1F600}'.repeat(1000);
  const gap = '\n  # note\r\n \n'.repeat(100);
  expect(valueOf(`${gap}  - ${JSON.stringify(long)}${gap}  - |+\n    a${'\n'.repeat(99)}`)).toEqual([
    long,
    `a${'\n'.repeat(100)}`,
  ]);
  expect(() => read(`a: 1${gap}a: 2`)).toThrow('in.yaml:301: the key "a"');
});

test('input past the size limit is refused', async () => {
  const folder = folderOf({ 'big.yaml': Buffer.alloc(65 * 2 ** 20, '#') });
  await expect(readManifests([folder])).rejects.toThrow('larger than the limit of 64 MiB');
});

test('a kustomization is not read as a manifest, and the error says how to build it', async () => {
  const folder = folderOf({ 'kustomization.yaml': 'resources: [web.yaml]\n' });
  await expect(readManifests([folder])).rejects.toThrow('must be built first, as apply -k does');
});

test('a map whose first key has an anchor or a tag gets its new entries at the right depth', () => {
  for (const properties of ['&a', '!!str']) {
    const file = new YamlFile('in.yaml', `list:\n- ${properties} name: a\n  old: b\n`);
    const [{ node }] = file.documents();
    const patch = new Map([['list', new Map([[0, new Map([['added', 'c']])]])]]);
    const [{ value }] = new YamlFile('out.yaml', splice(file, new Map([[node.range[0], patch]]))).documents();
    expect(value).toEqual({ list: [{ name: 'a', old: 'b', added: 'c' }] });
  }
});
