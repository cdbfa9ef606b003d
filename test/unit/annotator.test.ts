import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { annotate } from '../../model/annotator/annotate.js';
import { parseAnnotatorConfig } from '../../model/annotator/config.js';
import { hashOf } from '../../model/annotator/hash.js';
import { keysOf } from '../../model/annotator/keys.js';
import { matches } from '../../model/annotator/selector.js';
import { YamlFile } from '../../model/manifest/document.js';
import { manifestsIn } from '../../model/manifest/objects.js';
import { SEEDED } from '../support/model.js';

const KEY = 'kustomize.config.k8s.io/hash-configmap-example';
const EXAMPLE = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: example}\ndata: {FOO: bar}\n---\n';
const ON_TEMPLATES = {
  targets: [{ kind: 'Deployment' }],
  resources: [{ kind: 'ConfigMap' }],
  fieldSpecs: [{ path: 'spec/template/metadata/annotations', create: true }],
};

const read = (text) => manifestsIn(new YamlFile('in.yaml', text, 'kustomize'));
const yamlOf = (...objects) => objects.map((object) => stringify(object)).join('---\n');
const object = (kind, name, more = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...metadata },
  ...more,
});

/** Also checks that a second run changes nothing. */
function run(text, config, shared = false) {
  const once = (input) => {
    const file = new YamlFile('in.yaml', input, 'kustomize');
    return annotate([file], manifestsIn(file), parseAnnotatorConfig(config, 'config'), shared);
  };
  const { texts, warnings } = once(text);
  expect(once(texts[0]).texts).toEqual(texts);
  return { text: texts[0], objects: read(texts[0]).map(({ object }) => object), warnings };
}

test.each(JSON.parse(readFileSync('test/fixtures/hash-vectors.json', 'utf8')))('vector $id', ({ resource, hash }) => {
  expect(hashOf(read(JSON.stringify(resource))[0])).toBe(hash);
});

test.each(['\n', '\r\n'])('only the new lines differ, with %j as the line break', (newline) => {
  const deployment = `# Source: web.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {day: 2024-01-02, n: '1_000'}}
spec:
  big: 9007199254740993   # exact
  template:
    metadata:
      labels:
        app: web # the app
    # about the spec
    spec: {mode: 0644}
`;
  const expected = deployment.replace('# the app\n', `$&      annotations:\n        ${KEY}: 59m54fbgh2\n`);
  expect(run((EXAMPLE + deployment).replaceAll('\n', newline), ON_TEMPLATES).text).toBe(
    (EXAMPLE + expected).replaceAll('\n', newline),
  );
});

test('what shares an anchor with an annotated map keeps its meaning', () => {
  const { objects } = run(
    `${EXAMPLE}apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: &notes {a: b}}
spec:
  template: &template
    metadata: {annotations: *notes}
    flag: yes
  other: {<<: *template}
`,
    ON_TEMPLATES,
  );
  expect(objects[1].metadata.annotations).toEqual({ a: 'b' });
  expect(objects[1].spec.template.metadata.annotations).toEqual({ a: 'b', [KEY]: '59m54fbgh2' });
  expect(objects[1].spec.other).toEqual({ metadata: { annotations: { a: 'b' } }, flag: true });
});

test.each([
  [{ name: 'foo' }, false],
  [{ name: 'foo.*' }, true],
  [{ name: 'foo*' }, true],
  [{ name: '*bar' }, true],
  [{ name: 'original' }, true],
  [{ kind: 'deployment' }, false],
  [{ kind: 'Deployment|StatefulSet', group: 'apps', version: 'v1' }, true],
  [{ namespace: 'default' }, true],
  [{ labelSelector: 'tier in (web, db),!canary,size>2' }, true],
  [{ labelSelector: 'tier!=web' }, false],
  [{ annotationSelector: 'owner=shop', name: '' }, true],
  [{}, true],
])('the selector %j matches: %s', (selector, expected) => {
  const annotations = { owner: 'shop', 'internal.config.kubernetes.io/previousNames': 'original' };
  const [manifest] = read(
    yamlOf({
      ...object('Deployment', 'foobar', {}, { labels: { tier: 'web', size: '3' }, annotations }),
      apiVersion: 'apps/v1',
    }),
  );
  expect(matches(parseAnnotatorConfig({ targets: [selector] }, '').targets[0], manifest)).toBe(expected);
});

test('field specs go by kind, through lists and escaped slashes, and make only a last annotations map unasked', () => {
  const fieldSpecs = [
    { kind: 'A', path: 'spec/items/a\\/b/annotations' },
    { kind: 'A', path: 'spec/absent/annotations' },
    { kind: 'B', path: 'spec/made', create: true },
  ];
  const input =
    EXAMPLE + yamlOf(object('A', 'a', { spec: { items: [{ 'a/b': {} }, { other: 1 }] } }), object('B', 'b'));
  const { objects, warnings } = run(input, {
    targets: [{}, { kind: 'C' }],
    resources: [{ kind: 'ConfigMap' }],
    fieldSpecs,
  });
  expect(objects.slice(1).map(({ spec }) => spec)).toEqual([
    { items: [{ 'a/b': { annotations: { [KEY]: '59m54fbgh2' } } }, { other: 1 }] },
    { made: { [KEY]: '59m54fbgh2' } },
  ]);
  expect(warnings).toEqual([
    'targets[1] matches nothing.',
    'fieldSpecs[1] (spec/absent/annotations) matches nothing in any target.',
  ]);
});

test('an object of any kind can carry its own hash, which follows its content alone', () => {
  const config = { ...ON_TEMPLATES, resources: [{}], prefix: 'example.com' };
  const own = (more) =>
    run(yamlOf(object('Deployment', 'web', more)), config).objects[0].spec.template.metadata.annotations[
      'example.com/hash-deployment-web'
    ];
  expect(own({ spec: { replicas: 1 }, status: { replicas: 9 } })).toBe(own({ spec: { replicas: 1 } }));
  expect(own({ spec: { replicas: 2 } })).not.toBe(own({ spec: { replicas: 1 } }));
  expect(own({})).toHaveLength(10);
});

test('auto hashes what each workload refers to in its namespace, and removes what it no longer does', () => {
  const template = (annotations) => ({
    metadata: { annotations },
    spec: {
      containers: [{ envFrom: [{ configMapRef: { name: 'used' } }] }],
      volumes: [{ name: 'v', secret: { secretName: 'tls' } }],
    },
  });
  const inShop = { namespace: 'shop' };
  const [used, tls] = [object('ConfigMap', 'used', { data: { a: '1' } }, inShop), object('Secret', 'tls', {}, inShop)];
  const old = { keep: 'me', 'kustomize.config.k8s.io/hash-configmap-unused': 'old' };
  const { objects } = run(
    yamlOf(
      object('Deployment', 'web', { spec: { template: template(old) } }, inShop),
      object('CronJob', 'nightly', { spec: { jobTemplate: { spec: { template: template(null) } } } }, inShop),
      used,
      tls,
      object('ConfigMap', 'unused', {}, inShop),
      object('ConfigMap', 'used', { data: { a: '2' } }, { namespace: 'other' }),
    ),
    { auto: true },
  );
  const hashes = {
    'kustomize.config.k8s.io/hash-configmap-used': hashOf({ kind: 'ConfigMap', object: used }),
    'kustomize.config.k8s.io/hash-secret-tls': hashOf({ kind: 'Secret', object: tls }),
  };
  expect(objects[0].spec.template.metadata.annotations).toEqual({ keep: 'me', ...hashes });
  expect(objects[1].spec.jobTemplate.spec.template.metadata.annotations).toEqual(hashes);
});

const READER = { containers: [{ envFrom: [{ configMapRef: { name: 'example' } }] }] };
const reader = (namespace, spec = { template: { spec: READER } }) => ({
  ...object('Deployment', 'web', { spec }, { namespace }),
  apiVersion: 'apps/v1',
});
const example = (namespace) => object('ConfigMap', 'example', { data: { FOO: 'bar' } }, { namespace });
const AUTO = { auto: true };

test.each([
  ['the workload', reader(), example('shop')],
  ['the source', reader('shop'), example()],
])('auto hashes a reference when only %s names no namespace', (_, ...input) => {
  const { objects, warnings } = run(yamlOf(...input), AUTO);
  expect([objects[0].spec.template.metadata.annotations, warnings]).toEqual([{ [KEY]: '59m54fbgh2' }, []]);
});

test.each([
  ['only outside namespace shop', AUTO, reader('shop'), example('other')],
  ['the input has that name in several', AUTO, reader(), example('a'), example('b')],
  ['no pod template', AUTO, object('Pod', 'tool', { spec: READER }), example()],
  ['no pod template', AUTO, { ...reader('', { configMaps: ['example'] }), apiVersion: 'example.com/v1' }, example()],
  [
    'no container reads it',
    AUTO,
    reader('', { template: { spec: { containers: [], imagePullSecrets: [{ name: 'registry' }] } } }),
    object('Secret', 'registry'),
  ],
  ['no selector in resources', { ...ON_TEMPLATES, resources: [{ kind: 'Deployment' }] }, reader(), example()],
  ['no field spec matches', { ...ON_TEMPLATES, fieldSpecs: [{ path: 'a/b' }] }, reader(), example()],
  ['not given a hash: deployment/web (configmap/example)', { ...ON_TEMPLATES, targets: [] }, reader(), example()],
])('a reference that gets no hash gets a warning: %s (%#)', (words, config, ...input) => {
  expect(run(yamlOf(...input), config).warnings).toContainEqual(expect.stringContaining(words));
});

test('whatever the namespaces and selectors, a reference to a name in the input is hashed or warned of', () => {
  const namespace = fc.constantFrom(undefined, 'default', 'a', 'b');
  const selectors = fc.constantFrom([], [{}], [{ namespace: 'a' }], [{ kind: 'Secret' }]);
  const config = fc.record({ auto: fc.boolean(), targets: selectors, resources: selectors });
  fc.assert(
    fc.property(namespace, fc.uniqueArray(namespace, { minLength: 1 }), config, (own, theirs, config) => {
      const { objects, warnings } = run(yamlOf(reader(own), ...theirs.map(example)), config);
      const isWarned = warnings.some((warning) => /deployment\/web.*configmap\/example/.test(warning));
      expect(isWarned || JSON.stringify(objects[0]).includes('59m54fbgh2')).toBe(true);
    }),
    SEEDED,
  );
});

test('a key that is there twice with one value is a warning, and still has one value afterwards', () => {
  const twice = `      annotations:\n        ${KEY}: old\n        ${KEY}: old\n`;
  const input = EXAMPLE + yamlOf(reader()).replace('    spec:', `    metadata:\n${twice}    spec:`);
  const { text, warnings } = run(input, AUTO);
  expect(text).toBe(input.replaceAll(': old', ': "59m54fbgh2"'));
  expect(warnings).toEqual([`in.yaml:15: the key "${KEY}" appears twice, with the same value.`]);
});

test("in a kustomize build, another annotator's hash stays while it is true", () => {
  const first = run(EXAMPLE + yamlOf(object('Deployment', 'web'), object('Secret', 's')), ON_TEMPLATES).text;
  const keys = (text, shared) =>
    Object.keys(
      run(text, { ...ON_TEMPLATES, resources: [{ kind: 'Secret' }] }, shared).objects[1].spec.template.metadata
        .annotations,
    );
  expect([
    keys(first, true).length,
    keys(first, false).length,
    keys(first.replace('FOO: bar', 'FOO: baz'), true).length,
  ]).toEqual([2, 1, 1]);
});

test('every resource gets a valid key of its own, in whatever order they come', () => {
  const name = fc.oneof(
    fc.constantFrom('a', 'a-b', 'b', 'system:a', 'a.'),
    fc.constantFrom('1', '2').map((end) => 'x'.repeat(70) + end),
    fc.string(),
  );
  const resource = fc.record({
    apiVersion: fc.constantFrom('v1', 'g/v1'),
    kind: fc.constantFrom('A', 'A-a'),
    namespace: fc.constantFrom('', 'a', 'b'),
    name,
  });
  fc.assert(
    fc.property(fc.uniqueArray(resource, { selector: JSON.stringify, maxLength: 20 }), (resources) => {
      const keys = keysOf(resources, 'p');
      expect(keys.size).toBe(resources.length);
      for (const key of keys.keys()) expect(key).toMatch(/^p\/hash-[\w.-]{0,57}[a-zA-Z0-9]$/);
      expect(keysOf(resources.toReversed(), 'p')).toEqual(keys);
    }),
    SEEDED,
  );
});

test.each([
  [{ target: [] }, 'Unrecognized key: "target"'],
  [{ targets: [{}, { nam: 'x' }] }, 'targets[1]: Unrecognized key: "nam"'],
  [{ resources: [{ name: 'a(' }] }, 'resources[0].name: "a(" is not a valid pattern'],
  [{ resources: [{ labelSelector: 'a in b' }] }, 'resources[0].labelSelector: "a in b" is not a requirement'],
  [{ fieldSpecs: [{ path: 'a//b' }] }, 'fieldSpecs[0].path: "a//b" has an empty step'],
  [{ prefix: 'Not/Valid' }, 'prefix: expected a DNS name'],
])('the config %j is refused, with the place', (config, message) => {
  expect(() => parseAnnotatorConfig(config, 'hashes.yaml')).toThrow(`hashes.yaml: ${message}`);
});
