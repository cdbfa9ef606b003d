import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { digestOfValues } from '../../model/helm/placeholder.js';
import { postRender } from '../../model/helm/post-render.js';
import { YamlFile } from '../../model/manifest/document.js';
import { parseWorkload } from '../../model/workload/workload.js';
import { yamlOf } from '../support/sets.js';

const render = (text) => postRender(new YamlFile('stdin', text));
const rendered = (...objects) => parseAllDocuments(render(yamlOf(objects))).map((document) => document.toJS());
const awaitedBy = ({ metadata }) => JSON.parse(metadata.annotations['autoapply.io/waits-for']);

const secret = (v, metadata) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'web', ...metadata },
  stringData: { v },
});
const readsBoth = { container: { envFrom: [{ configMapRef: { name: 'web' } }, { secretRef: { name: 'web' } }] } };
const web = (options) => workload('Deployment', 'web', { ...readsBoth, ...options });
const IGNORED = { annotations: { 'autoapply.io/ignore': 'true' } };

test("a ConfigMap's edit changes the placeholder alone, and a Secret's the template too", () => {
  const release = (config, password) => rendered(web(), configMap('web', { v: config }), secret(password));
  const [first, configured, rotated] = [release('1', '1'), release('2', '1'), release('1', '2')];
  expect(configured[0]).toEqual(first[0]);
  expect(rotated[0].spec.template).not.toEqual(first[0].spec.template);
  const placeholders = [first, configured, rotated].map((objects) => objects.at(-1));
  expect(new Set(placeholders.map((one) => JSON.stringify(awaitedBy(one)))).size).toBe(3);
  expect(new Set(placeholders.map(({ metadata, spec }) => JSON.stringify([metadata.name, spec]))).size).toBe(1);
  expect(awaitedBy(first.at(-1)).sources).toEqual([
    { source: 'configmap/web', digest: digestOfValues(configMap('web', { v: '1' })) },
    { source: 'secret/web' },
  ]);
});

test.each([
  ['an ignored Secret', [web(), secret('1', IGNORED)]],
  ['a Secret that is a hook', [web(), secret('1', { annotations: { 'helm.sh/hook': 'pre-install' } })]],
  ['an ignored workload', [web(IGNORED), secret('1')]],
  ['a Job', [{ ...web(), apiVersion: 'batch/v1', kind: 'Job' }, secret('1')]],
])('no template is changed for %s', (_, objects) => {
  expect(rendered(...objects)[0].spec.template.metadata.annotations).toEqual({});
});

test('each namespace has a placeholder of its own, also one with config alone', () => {
  const objects = rendered(web(), configMap('flags', { v: '1' }, { namespace: 'other' })).slice(2);
  expect(objects.map((one) => [one.metadata.namespace, one.metadata.name, awaitedBy(one).workloads.length])).toEqual([
    [undefined, 'rollkeeper-wait-deployment-web', 1],
    ['other', 'rollkeeper-wait-configmap-flags', 0],
  ]);
});

test('the worker knows every annotation that is added', () => {
  const deployments = rendered(web(), secret('1')).filter(({ kind }) => kind === 'Deployment');
  expect(deployments.map((one) => parseWorkload('apps/v1', 'Deployment', one).settings.unknown)).toEqual([[], []]);
});

test('input with no config, and input that was rendered before, come through as they are', () => {
  const plain = `# Source: a.yaml\n${yamlOf([web({ container: { envFrom: [] } })])}`;
  for (const text of ['', plain, render(yamlOf([web(), secret('1')]))]) expect(render(text)).toBe(text);
});

test('what templates leave empty is no error', () => {
  const sloppy = [{ ...web(), metadata: { name: 'web', annotations: null } }, configMap('web', { v: null })];
  const [deployment, , placeholder] = rendered(...sloppy);
  expect(awaitedBy(placeholder).workloads[0].rendered).toBe(deployment.metadata.annotations['autoapply.io/rendered']);
});
