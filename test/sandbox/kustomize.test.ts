import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseAllDocuments, stringify } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { folderOf } from '../support/files.js';
import { SEEDED } from '../support/model.js';
import { MAIN, rollkeeper, run } from '../support/process.js';

const CONFIG = `apiVersion: pcjun97/v1
kind: HashAnnotator
metadata: {name: any}
targets: [{kind: Deployment}]
resources: [{kind: ConfigMap}]
fieldSpecs: [{path: spec/template/metadata/annotations, create: true}]
`;
const KEY = 'kustomize.config.k8s.io/hash-configmap-example';
const objectsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());
const hashesOn = (objects) => objects.find(({ kind }) => kind === 'Deployment').spec.template.metadata.annotations;

function asFunction(config) {
  const exec = JSON.stringify({ exec: { path: process.execPath, args: [MAIN, 'annotate'] } });
  return {
    apiVersion: 'pcjun97/v1',
    kind: 'HashAnnotator',
    ...config,
    metadata: { name: 'any', annotations: { 'config.kubernetes.io/function': exec } },
  };
}

async function build(
  files,
  { env = {}, program = 'kustomize', flags = ['--enable-alpha-plugins', '--enable-exec'] } = {},
) {
  const command = [
    await programPath(program),
    program === 'kubectl' ? 'kustomize' : 'build',
    ...flags,
    folderOf(files),
  ];
  return run(command, { env: { PATH: process.env.PATH, HOME: folderOf(), ...env } });
}

const site = (annotator, more = {}) => ({
  'kustomization.yaml': {
    resources: ['web.yaml'],
    configMapGenerator: [{ name: 'example', literals: ['FOO=bar'] }],
    transformers: ['hashes.yaml'],
    ...more,
  },
  'web.yaml': `${stringify(workload('Deployment', 'web', { config: 'example' }))}odd: [2024-01-02, "1_000", "0o17", 9007199254740993]\n`,
  'hashes.yaml': annotator,
});

test.each(['kustomize', 'kubectl'])(
  "%s runs the legacy plugin on the original's config, and nothing else changes",
  async (program) => {
    const env = { XDG_CONFIG_HOME: join(folderOf(), "it's here") };
    expect(await rollkeeper(['annotate', '--install-plugin'], { env })).toMatchObject({ code: 0 });
    const options = { env, program, flags: ['--enable-alpha-plugins'] };
    const [annotated, plain] = [
      await build(site(CONFIG), options),
      await build(site(CONFIG, { transformers: [] }), options),
    ];
    expect(hashesOn(objectsIn(annotated.stdout))).toEqual({ [KEY]: '59m54fbgh2' });
    expect(annotated.stdout.replace(/annotations:\n +kustomize.*/, 'annotations: {}')).toBe(plain.stdout);
    expect(annotated.stdout).toContain('name: example-59m54fbgh2');
  },
);

test('as a KRM function it takes selectors or auto, and follows renamed resources', async () => {
  const selected = await build(site(asFunction(objectsIn(CONFIG)[0])));
  expect(hashesOn(objectsIn(selected.stdout))).toEqual({ [KEY]: '59m54fbgh2' });
  const auto = await build(site(asFunction({ auto: true }), { namePrefix: 'p-', namespace: 'shop' }));
  expect(hashesOn(objectsIn(auto.stdout))).toEqual({
    'kustomize.config.k8s.io/hash-configmap-p-example': '59m54fbgh2',
  });
  expect(auto.stdout).toContain('name: p-example-59m54fbgh2');
});

test('a bad config fails the build, and a filter prints nothing on any error', async () => {
  expect(await build(site(asFunction({ targetz: [] })))).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('targetz'),
  });
  const input = `${stringify(configMap('a', {}))}---\nkind: [\n`;
  expect(await rollkeeper(['annotate', '--auto'], { input })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^error: stdin:\d+/),
  });
  expect(await rollkeeper(['hash'], { input: 'apiVersion: v1\nkind: ConfigMap\nmetadata: { a: 1, a: 1 }\n' })).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^warning: stdin:3: the key "a" appears twice.*\nerror: .* has no metadata.name/),
  });
  expect(await rollkeeper(['annotate'], { input: stringify(configMap('a', {})) })).toMatchObject({
    code: 2,
    stdout: '',
  });
});

test('the filter joins files, keeps JSON as JSON, and loads no client', async () => {
  const folder = folderOf({
    'in/a.json': configMap('example', { FOO: 'bar' }),
    'in/b.json': workload('Deployment', 'web'),
    'hashes.yaml': CONFIG,
    'guard.mjs': `export async function load(url, context, next) {
      const loaded = await next(url, context);
      // A bundle names the files that it is made of.
      const [client] = /node_modules\\/@(temporalio|kubernetes|aws-sdk)/.exec(url + loaded.source) ?? [];
      if (client) throw new Error(client);
      return loaded;
    }`,
  });
  const node = [process.execPath, '--no-warnings', '--loader', join(folder, 'guard.mjs'), MAIN];
  const { stdout } = await run([...node, 'annotate', '--config', 'hashes.yaml', '-f', 'in'], { cwd: folder });
  expect(hashesOn(stdout.split('---\n').map((text) => JSON.parse(text)))).toEqual({ [KEY]: '59m54fbgh2' });
  expect((await run([...node, 'hash', '-f', 'in/a.json'], { cwd: folder })).stdout).toBe(
    '59m54fbgh2  configmap/example\n',
  );
  expect((await run([...node, 'list'])).stderr).toContain('Error: node_modules/@');
});

test("hashes agree with kustomize's on random resources, in its input and in its output", async () => {
  // kustomize itself fails on U+007F and on a value of several lines that starts with a tab, and alters U+0085.
  const unit = fc.oneof(
    fc.string({ unit: 'grapheme', maxLength: 2 }),
    fc.constantFrom(...'\n\t "\'\\<>&#:-\u2028\u2029\u0001é', '2024-01-02', 'yes', '0644'),
  );
  const text = fc
    .array(unit, { maxLength: 12 })
    .map((parts) => parts.join(''))
    .filter((one) => !/^\t|[\u007f\u0085]/.test(one));
  const key = fc.oneof(fc.stringMatching(/^[-._a-zA-Z0-9]{1,6}$/), fc.constantFrom('9', '10', '__proto__'));
  const encoded = fc.dictionary(key, fc.base64String());
  const body = fc.oneof(
    fc.record(
      { kind: fc.constant('ConfigMap'), data: fc.dictionary(key, text), binaryData: encoded },
      { requiredKeys: ['kind'] },
    ),
    fc.record(
      {
        kind: fc.constant('Secret'),
        data: encoded,
        stringData: fc.dictionary(key, text),
        type: fc.constantFrom('Opaque', 'x/y'),
      },
      { requiredKeys: ['kind'] },
    ),
  );
  const annotations = { 'internal.config.kubernetes.io/needsHashSuffix': 'enabled' };
  const resources = fc
    .sample(body, SEEDED)
    .map((one, index) => ({ apiVersion: 'v1', ...one, metadata: { name: `r${index}`, annotations } }));
  const input = resources
    .map((one) => JSON.stringify(one).replace(/[\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16)}`))
    .join('\n---\n');
  const built = await build({ 'kustomization.yaml': { resources: ['all.yaml'] }, 'all.yaml': input });
  const hashes = async (input) => JSON.parse((await rollkeeper(['hash', '-o', 'json'], { input })).stdout);
  const after = await hashes(built.stdout);
  expect(after).toHaveLength(SEEDED.numRuns);
  expect(after.filter(({ name, hash }) => !name.endsWith(`-${hash}`))).toEqual([]);
  expect((await hashes(input)).map(({ name, hash }) => `${name}-${hash}`).sort()).toEqual(
    after.map(({ name }) => name).sort(),
  );
});

test("selectors pick what kustomize's own patch targets pick", async () => {
  const resources = ['ConfigMap', 'Service', 'Namespace'].flatMap((kind) =>
    ['web', 'web-2', 'db'].map((name, index) => ({
      apiVersion: 'v1',
      kind,
      metadata: {
        name,
        namespace: kind === 'Namespace' ? undefined : [undefined, 'shop', 'default'][index],
        labels: { n: `${index}` },
        annotations: { a: name },
      },
    })),
  );
  const selector = fc.record(
    {
      kind: fc.constantFrom('ConfigMap', 'Service|Namespace', 'Config', '(?i)service'),
      name: fc.constantFrom('web', 'web.+', 'p-db', 'db', '[wd].{1,2}'),
      namespace: fc.constantFrom('default', 'shop', 's.+'),
      labelSelector: fc.constantFrom('n', '!n', 'n in (0,2)', 'n notin (1)', 'n>0', 'n!=2,n==1'),
      annotationSelector: fc.constantFrom('a=web', 'a!=web'),
    },
    { requiredKeys: [] },
  );
  const selectors = fc
    .sample(selector, { ...SEEDED, numRuns: 4 })
    .flatMap((one) => Object.entries(one).map((entry, index, all) => Object.fromEntries(all.slice(index))));
  const { stdout, stderr } = await build({
    'base/kustomization.yaml': { resources: ['all.yaml'], namePrefix: 'p-' },
    'base/all.yaml': resources.map((one) => stringify(one)).join('---\n'),
    'kustomization.yaml': {
      resources: ['base'],
      patches: selectors.map((target, n) => ({
        target,
        patch: JSON.stringify([{ op: 'add', path: `/theirs${n}`, value: 1 }]),
      })),
      transformers: selectors.map((_, n) => `${n}.yaml`),
    },
    ...Object.fromEntries(
      selectors.map((target, n) => {
        const config = asFunction({
          targets: [target],
          resources: [{ kind: 'Namespace' }],
          fieldSpecs: [{ path: `ours${n}`, create: true }],
        });
        return [`${n}.yaml`, { ...config, metadata: { ...config.metadata, name: `n${n}` } }];
      }),
    ),
  });
  const picked = (side) => objectsIn(stdout).map((one) => selectors.filter((_, n) => `${side}${n}` in one));
  expect([stderr.includes('rror'), picked('theirs').flat().length > 10]).toEqual([false, true]);
  expect(picked('ours')).toEqual(picked('theirs'));
});
