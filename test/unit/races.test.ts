/** What the rules make of moments that a busy worker sees and an idle one never does. */
import { expect, test } from '@jest/globals';
import { decide } from '../../model/restart/decide.js';
import { withPastRollout } from '../../model/restart/record/past-rollouts.js';
import { rolloutState } from '../../model/restart/state.js';
import { podsDownBefore } from '../../model/rollback/health.js';
import { phaseOf } from '../../model/status/status.js';
import { Simulation } from '../support/simulation.js';

test.each([
  ['made in the second of the edit', 0, false, []],
  ['of a template that came just before the edit', -2000, true, []],
  ['of an update that was stuck long before', -600_000, true, ['web-1']],
  ['of the same template as the others', -2000, false, ['web-1']],
])('a pod %s, and unready when that is recorded', (_, age, isOfUpdate, expected) => {
  const cluster = new Simulation({ replicas: 2 });
  const [old, young] = cluster.pods;
  const editedAt = cluster.now;
  Object.assign(young, { readySince: undefined, createdAt: editedAt + age });
  const state = { ...cluster.state(), outdated: isOfUpdate ? [old] : [] };
  const down = podsDownBefore(cluster.history, { downBefore: [] }, [state], editedAt);
  expect(down.flatMap(({ pods }) => pods)).toEqual(expected);
});

test('a workload that is scaled to 0 gives up no pod while its controller has yet to delete them', () => {
  const cluster = new Simulation({ replicas: 4 });
  cluster.play([['edit', 'a', '2']]);
  const state = cluster.state();
  const scaled = rolloutState({ ...state, workload: { ...state.workload, desired: 0 } }, state);
  expect([decide(state).action.do, decide(scaled).action.do]).toEqual(['queue', 'wait']);
});

test.each([
  ['AwaitingReplacements', 'CrashLoop'],
  ['PauseRequested', 'CrashLoop'],
  ['Replacing', undefined],
  ['Checking', undefined],
  ['Baking', undefined],
])('after a halt and then %s, the halt that is remembered is %s', (reason, expected) => {
  const recordAt = (at) => ({ active: true, status: { phase: phaseOf(at), reason: at, message: '', revision: 'r' } });
  const halted = withPastRollout(recordAt('Replacing'), recordAt('CrashLoop'));
  expect(withPastRollout(halted, { ...halted, ...recordAt(reason) }).halt?.reason).toBe(expected);
});
