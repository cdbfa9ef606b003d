import { expect, test } from '@jest/globals';
import { parseChecks } from '../../model/checks/check.js';
import { canaryFor } from '../../model/policy/canary.js';
import { describeOverruled, FIELDS } from '../../model/policy/enforce.js';
import { configSchema, mergePolicy } from '../../model/policy/policy.js';
import { rollbackMode } from '../../model/policy/rollback-mode.js';
import { parseSchedule } from '../../model/policy/windows.js';
import { closedWindow } from '../../model/restart/gates/turns.js';
import { checksFor } from '../../model/restart/health/analysis.js';
import { bakeOf } from '../../model/restart/health/bake-time.js';
import { floorOf, strategyOf } from '../../model/restart/strategies/limits.js';
import { aWorkload } from '../support/model.js';

const CHECK = { name: 'errors', query: 'vector(0)', max: 1 };
const SPEC = {
  canarySoak: '2s',
  bake: '2s',
  rollback: 'Manual',
  maxUnavailable: '25%',
  checks: [CHECK],
  windows: [{ cron: '0 9 * * *', duration: '8h' }],
};
const policyOf = (enforce, more) =>
  mergePolicy([configSchema.parse({ metadata: { name: 'p' }, spec: { ...SPEC, enforce, ...more } })], 'own');

/** Eight replicas at midnight, with the annotation on the workload, its source and its namespace. */
function stateOf(policy, name, value) {
  const annotations = { [`autoapply.io/${name}`]: value };
  return {
    policy,
    workload: aWorkload({ replicas: 8, annotations }),
    namespaceAnnotations: annotations,
    sources: [{ id: 'configmap/web', source: { annotations } }],
    causes: [],
    record: { status: { sources: ['configmap/web'], revision: 'r' } },
    revision: 'r',
    checkpoint: { desired: 8 },
    now: 0,
  };
}

const window = (cron, duration) => JSON.stringify([{ cron, duration }]);
const checks = (check) => JSON.stringify([{ ...CHECK, ...check }]);
/** The annotation, what comes of it, and a weaker and a stricter value, each with what it gives when it counts. */
const CASES = {
  canary: ['canary', (state) => canaryFor(state, 'configmap/web').enabled, true, ['false', false], ['true', true]],
  canarySoak: ['canary-soak', (state) => canaryFor(state, 'configmap/web').soak, 2000, ['1s', 1000], ['3s', 3000]],
  bake: ['bake', bakeOf, 2000, ['0s', 0], ['3s', 3000]],
  checks: [
    'checks',
    (state) =>
      checksFor(state)
        .checks.map(({ name, failureLimit }) => `${name} ${failureLimit}`)
        .sort()
        .join(),
    'errors 3',
    [checks({ failureLimit: 100 }), 'errors 100'],
    [checks({ name: 'own' }), 'errors 3,own 3'],
  ],
  rollback: [
    'rollback',
    ({ policy, namespaceAnnotations }) => rollbackMode(policy, namespaceAnnotations),
    'Manual',
    ['Off', 'Off'],
    ['Auto', 'Auto'],
  ],
  strategy: ['strategy', strategyOf, 'auto', ['evict', 'evict'], ['surge', 'surge']],
  maxUnavailable: ['max-unavailable', floorOf, 6, ['3', 5], ['1', 7]],
  windows: [
    'windows',
    (state) => closedWindow(state)?.until.slice(11, 13),
    '09',
    ['always', undefined],
    [window('0 10 * * *', '1h'), '10'],
  ],
};

test.each(FIELDS)(
  'an annotation weakens %s only while that is not enforced, and can always make it stricter',
  (field) => {
    const [annotation, read, own, [weak, weakened], [strict, stricter]] = CASES[field];
    const under = (enforce, value) => read(stateOf(policyOf(enforce), annotation, value));
    expect([under([], weak), under([field], weak), under([field], strict)]).toEqual([weakened, own, stricter]);
  },
);

test('a native update is no way past an enforced batch size', () => {
  expect(strategyOf(stateOf(policyOf(['maxUnavailable']), 'strategy', 'rollout'))).toBe('auto');
});

test('only what is weaker is told of', () => {
  const overruled = (asked) => describeOverruled(policyOf(FIELDS), asked, 0).map((message) => message.split(' ')[0]);
  const windows = (...args) => parseSchedule(window(...args));
  expect(
    overruled({
      canary: true,
      bake: 2000,
      windows: windows('0 9 * * *', '8h'),
      checks: parseChecks(checks({ name: 'own' })),
    }),
  ).toEqual([]);
  expect(overruled({ canarySoak: 0, windows: windows('0 16 * * *', '2h'), checks: parseChecks(checks({})) })).toEqual(
    ['canary-soak', 'checks', 'windows'].map((name) => `autoapply.io/${name}`),
  );
  expect(policyOf(['canry']).problems).toEqual([expect.stringContaining('spec.enforce[0]')]);
});
