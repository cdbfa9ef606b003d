import { expect, test } from '@jest/globals';
import { configSchema, mergePolicy, webhooksFor } from '../../model/policy/policy.js';
import { failingPods } from '../../model/restart/health/halted.js';
import { phaseOf } from '../../model/status/status.js';
import { aPod } from '../support/model.js';

const [BEGAN, STOPPED, NOW] = [100_000, 200_000, 300_000];

function crashed(name, startedAt, ready) {
  const container = { ...aPod(name).containers[0], restarts: 3, startedAt };
  const containers = [{ ...container, lastRun: { startedAt: 150_000, finishedAt: 160_000 } }];
  return aPod(name, {}, { createdAt: BEGAN, readySince: ready ? startedAt : undefined, containers });
}

const PODS = [
  aPod('old', {}, { createdAt: 0, readySince: 0 }),
  aPod('sick-before', {}, { createdAt: 0 }),
  crashed('backing-off', 150_000, false),
  crashed('between-crashes', NOW - 9000, true),
  crashed('recovered', NOW - 60_000, true),
  aPod('never-ready', {}, { createdAt: BEGAN }),
  aPod('made-later', {}, { createdAt: NOW }),
];
const CRASHING = ['backing-off', 'between-crashes'];

test.each([
  ['CrashLoop', true, { halted: true }, [...CRASHING, 'never-ready', 'made-later']],
  ['PauseRequested', true, { halted: true }, [...CRASHING, 'never-ready', 'made-later']],
  ['InvalidPolicy', true, { halted: true }, [...CRASHING, 'never-ready', 'made-later']],
  ['CancelRequested', false, { halted: true }, [...CRASHING, 'never-ready']],
  ['CancelRequested', false, { batch: { number: 1 } }, CRASHING],
  ['CancelRequested', false, {}, []],
  ['AwaitingReplacements', true, { batch: { number: 1 } }, []],
  ['Restarted', false, { halted: true }, []],
])('the failing pods of a rollout that is %s, active %s, with %j', (reason, active, checkpoint, names) => {
  const status = {
    phase: phaseOf(reason),
    changedAt: BEGAN,
    updatedAt: STOPPED,
    checkpoint: { startedAt: BEGAN, ...checkpoint },
  };
  expect(failingPods({ active, status }, PODS, NOW).map(({ name }) => name)).toEqual(names);
});

test('a webhook with namespaces hears of those alone, and not of what has none', () => {
  const hook = (name, namespaces) =>
    configSchema.parse({ metadata: { name }, spec: { webhook: { secretName: name, namespaces } } });
  const policy = mergePolicy([hook('all'), hook('shop', ['shop', 'cart']), hook('pay', ['pay'])], 'own');
  const told = (namespace) => webhooksFor(policy, namespace).map(({ secretName }) => secretName);
  expect(['cart', 'pay', 'other', ''].map(told)).toEqual([['all', 'shop'], ['all', 'pay'], ['all'], ['all']]);
});
