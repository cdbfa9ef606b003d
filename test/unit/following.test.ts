import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { policy } from '../../deploy/sandbox/objects.js';
import { baseline } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { operatorOfSource, operatorsOfWorkload } from '../../model/kube/operator.js';
import { isReloader } from '../../model/kube/reloaders.js';
import { configSchema, mergePolicy } from '../../model/policy/policy.js';
import { parseSourcePattern } from '../../model/policy/source-list.js';
import { classifyPods } from '../../model/restart/classify.js';
import { blankRecord } from '../../model/restart/record/record.js';
import { aPod, aWorkload, contentOf, digester, SEEDED } from '../support/model.js';

const RELOADER = 'example.test/mirror/configmap-reload:v1';
const USES = {
  variable: { envFrom: [{ configMapRef: { name: 'web' } }] },
  volume: { volumeMounts: [{ name: 'config' }] },
  subPath: { volumeMounts: [{ name: 'config', subPath: 'v' }] },
  subPathExpr: { volumeMounts: [{ name: 'config', subPathExpr: '$(FILE)' }] },
  otherSubPath: { volumeMounts: [{ name: 'config', subPath: 'other' }] },
  reloader: { image: RELOADER, volumeMounts: [{ name: 'config' }] },
};

/** What an edit of the key `v` does to a pod with one container for each use. */
function afterEdit({ uses, init = [], annotations = {}, spec = {}, source = {}, workload: fields = {} }) {
  const containers = uses.map((use, index) => ({ name: `c${index}`, ...USES[use] }));
  const volumes = [{ name: 'config', configMap: { name: 'web' } }];
  const options = { annotations, pod: { containers, initContainers: init, volumes } };
  const [pod, workload] = [aPod('web-0', options), { ...aWorkload(options), ...fields }];
  const content = contentOf({ v: '2', other: '1' });
  const before = baseline('shop', 'configmap/web', digester.keyId, contentOf({ v: '1', other: '1' }));
  const history = recordChange(before, { content, writtenAt: 1000 }, [{ pod, reads: pod.reads }]);
  const sources = [{ id: 'configmap/web', source: { id: 'configmap/web', content, ...source }, history }];
  const merged = mergePolicy([configSchema.parse(policy('mine', spec))], 'system');
  const record = blankRecord(workload);
  const { stale, skipped } = classifyPods(
    { workload, pods: [pod], sources, policy: merged, record, deadNodes: new Set() },
    0,
  );
  return stale.length > 0 ? 'restarts' : skipped.get(pod);
}

describe('a mounted volume', () => {
  const uses = fc.uniqueArray(fc.constantFrom(...Object.keys(USES)), { minLength: 1 });
  const setting = fc.constantFrom(undefined, 'Restart', 'Ignore');

  test('restarts a pod unless every use of the key is renewed in place, and something says that will do', () => {
    fc.assert(
      fc.property(uses, setting, setting, (uses, annotated, volumeUpdates) => {
        const has = (...some) => some.some((use) => uses.includes(use));
        const isTrusted = annotated ? annotated === 'Ignore' : volumeUpdates === 'Ignore' || has('reloader');
        const annotations = annotated && { 'autoapply.io/volume-updates': annotated };
        expect(afterEdit({ uses, annotations, spec: { volumeUpdates } }) === 'restarts').toBe(
          has('variable', 'subPath', 'subPathExpr') || (has('volume', 'reloader') && !isTrusted),
        );
      }),
      SEEDED,
    );
  });

  test.each([
    ['is immutable', { source: { immutable: true } }],
    ['is named', { annotations: { 'autoapply.io/extra-sources': 'cm/web' } }],
    ['Reloader would restart for', { annotations: { 'reloader.stakater.com/auto': 'true' } }],
  ])('restarts a pod with a reloader if its source %s', (_, more) => {
    expect(afterEdit({ uses: ['volume', 'reloader'], ...more })).toBe('restarts');
  });

  test('is reloaded by a native sidecar, but not by an init container that ends', () => {
    const init = (restartPolicy) => [{ name: 'side', restartPolicy, ...USES.reloader }];
    expect(afterEdit({ uses: ['volume'], init: init('Always') })).toContain('the sidecar side reloads');
    expect(afterEdit({ uses: ['volume'], init: init(undefined) })).toBe('restarts');
  });
});

test('the annotation that a reason names brings the restart back', () => {
  const excuses = fc.constantFrom(
    { uses: ['reloader'] },
    { spec: { volumeUpdates: 'Ignore' } },
    { spec: { mode: 'OptIn' } },
    { spec: { ignoreSources: [{ sources: ['configmap/w*'] }] } },
    { annotations: { 'secret.reloader.stakater.com/auto': 'true' } },
    { source: { operator: 'db.test' }, workload: { operators: ['db.test'] } },
  );
  fc.assert(
    fc.property(excuses, (excuse) => {
      const [, key, value] = /(autoapply\.io\/[-a-z]+)=([^)]+)/.exec(afterEdit({ uses: ['volume'], ...excuse }));
      const annotations = { ...excuse.annotations, [key]: value };
      expect(afterEdit({ uses: ['volume'], ...excuse, annotations })).toBe('restarts');
    }),
    { ...SEEDED, numRuns: 40 },
  );
});

test("a reloaded volume of an operator's is told with both annotations", () => {
  const operated = { source: { operator: 'db.test' }, workload: { operators: ['db.test'] } };
  expect(afterEdit({ uses: ['reloader'], ...operated })).toMatch(/enabled=true.*volume-updates=Restart/);
});

test.each([
  ['example.test/prometheus-operator/prometheus-config-reloader:v0.93.1', true],
  ['localhost:5000/configmap-reload@sha256:0', true],
  ['victoriametrics/operator:config-reloader-v0.75.0', true],
  ['victoriametrics/operator:v0.75.0', false],
  ['configmap-reload/app:1', false],
  ['stakater/reloader:v1', false],
])('%s is a reloader: %s', (image, expected) => expect(isReloader(image)).toBe(expected));

describe("an operator's own config", () => {
  const owner = (apiVersion, kind, controller = true) => ({ apiVersion, kind, name: 'one', controller });
  const [statefulSet, database] = [owner('apps/v1', 'StatefulSet'), owner('db.test/v1', 'Database')];
  const external = owner('external-secrets.io/v1', 'ExternalSecret');
  const [group, kafka] = [owner('app.k8s.io/v1', 'Application', false), owner('kafka.test/v1', 'Kafka', false)];

  test.each([
    ['a source and a workload of one operator', false, [database], statefulSet, [database]],
    ['a source of the object that owns the pods', false, [database], database, []],
    [
      'a custom workload, with no owner marked as the controller',
      false,
      [kafka],
      owner('core.test/v1', 'Set'),
      [kafka],
    ],
    ['a source of another operator', true, [external], statefulSet, [database]],
    ['a source of an operator, and an Argo Rollout', true, [external], owner('argoproj.io/v1', 'Rollout'), []],
    ['a source of an operator, and an ordinary workload', true, [external], statefulSet, []],
    ["a user's source, and a workload of an operator", true, [], statefulSet, [database]],
    ['a source that the ordinary workload owns', true, [statefulSet], statefulSet, []],
    ['objects that are only grouped', true, [group], statefulSet, [group]],
  ])('%s restarts: %s', (_, restarts, sourceOwners, itself, owners) => {
    const source = { operator: operatorOfSource(sourceOwners) };
    const workload = { operators: operatorsOfWorkload(itself, owners) };
    expect(afterEdit({ uses: ['variable'], source, workload }) === 'restarts').toBe(restarts);
  });
});

describe('a pattern for sources', () => {
  const name = fc.stringMatching(/^[ab]([-.ab]{0,3}[ab])?$/);

  test('that is a name matches that name alone, dots and all', () => {
    fc.assert(
      fc.property(name, name, (a, b) => parseSourcePattern(`secret/${a}`).test(`secret/${b}`) === (a === b)),
      SEEDED,
    );
  });

  test('means the same with a star as with a regex, and keeps to its kind', () => {
    fc.assert(
      fc.property(fc.stringMatching(/^[ab][-ab]?$/), fc.constantFrom('*', '.*'), name, (prefix, star, other) => {
        const { test } = parseSourcePattern(`cm/${prefix}${star}`);
        expect([test(`configmap/${other}`), test(`secret/${other}`)]).toEqual([other.startsWith(prefix), false]);
      }),
      SEEDED,
    );
  });
});

test.each([
  [{ excludeSelector: {} }, 'spec.excludeSelector: it would match every workload'],
  [{ ignoreSources: [{ sources: ['dashboards'] }] }, 'spec.ignoreSources[0].sources[0]: "dashboards" is neither'],
  [{ ignoreSources: [{ sources: ['secret/a('] }] }, 'is not a valid pattern'],
])('%j is an invalid policy', (spec, problem) => {
  expect(configSchema.parse(policy('mine', spec)).problems).toEqual([expect.stringContaining(problem)]);
});
