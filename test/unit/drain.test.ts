import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { holdsUp, isOwn, parseDrainRecord, parseNodePod, takeTurns } from '../../model/refresh/drain.js';
import { hasNewDrift, nodePoolSchema } from '../../model/refresh/nodepool.js';
import { failTrial, findingsOn, movedSubject, openTrial } from '../../model/refresh/trial.js';
import { aPod, SEEDED } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

const [PLEA, SAFE] = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/safe-to-evict'];
const aNodePod = (annotations = {}, spec = {}) =>
  parseNodePod({
    metadata: { name: 'a', annotations },
    spec,
    status: { phase: 'Running', startTime: new Date(1000).toISOString() },
  });

describe('a drain', () => {
  const pod = {
    uid: 'there',
    namespace: 'system',
    phase: 'Running',
    labels: { 'app.kubernetes.io/name': 'rollkeeper' },
  };

  test.each([
    [{}, true],
    [{ deleteBy: 90_000 }, true],
    [{ deleteBy: 0 }, false],
    [{ uid: 'came back' }, false],
    [{ phase: 'Succeeded' }, false],
    [{ owner: { kind: 'Node' } }, false],
  ])('is held up by a pod with %j: %s', (more, holds) => {
    expect(holdsUp({ ...pod, ...more }, { pods: ['there'] }, 100_000)).toBe(holds);
  });

  test("takes only pods in the worker's namespace for its own", () => {
    expect([isOwn(pod, 'system'), isOwn(pod, 'other'), isOwn({ ...pod, labels: {} }, 'system')]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test.each([undefined, '{', 'null', '{"since":"now"}'])('begins anew over the record %j', (text) => {
    expect(parseDrainRecord(text)).toBeUndefined();
  });
});

describe('a pod on a draining node', () => {
  test.each([
    [{ [PLEA]: 'true' }, Infinity],
    [{ [PLEA]: '30m' }, 1_801_000],
    [{ [PLEA]: '30m', [SAFE]: 'false' }, Infinity],
    [{ [PLEA]: 'false' }, undefined],
    [{ [SAFE]: 'true' }, undefined],
  ])('with %j asks to stay until %s', (annotations, until) => {
    expect(aNodePod(annotations).plea?.until).toBe(until);
  });

  test.each([
    [{}, {}, true],
    [{}, { medium: 'Memory' }, false],
    [{ [SAFE]: 'true' }, {}, false],
    [{ [`${SAFE}-local-volumes`]: 'other, cache' }, {}, false],
  ])('with %j and the emptyDir %j has data to lose: %s', (annotations, emptyDir, hasData) => {
    expect(aNodePod(annotations, { volumes: [{ name: 'cache', emptyDir }] }).hasLocalData).toBe(hasData);
  });

  test('is not cut short in the first half of the time, gets its grace period if that fits, and goes last if it is critical', () => {
    const pod = fc.record({ asks: fc.boolean(), isCritical: fc.boolean(), grace: fc.integer({ min: 0, max: 900 }) });
    const timeout = fc.option(fc.integer({ min: 1000, max: 900_000 }), { nil: undefined });
    fc.assert(
      fc.property(fc.array(pod, { maxLength: 5 }), timeout, fc.nat(1_000_000), (all, timeout, now) => {
        const pods = all.map(({ asks, isCritical, grace }) =>
          aNodePod(asks ? { [PLEA]: 'true' } : {}, {
            terminationGracePeriodSeconds: grace,
            priorityClassName: isCritical ? 'system-cluster-critical' : undefined,
          }),
        );
        const { lastCall, due } = takeTurns(pods, { since: 0, timeout }, now);
        const isEarly = timeout === undefined || now < timeout / 2;
        all.forEach(({ asks, isCritical, grace }, n) => {
          if (isEarly) expect(lastCall).not.toContain(pods[n]);
          else if (now >= timeout - grace * 1000) expect(lastCall).toContain(pods[n]);
          const hasTurn = !asks && (!isCritical || all.every((one) => one.isCritical));
          expect(due.includes(pods[n])).toBe(hasTurn && !lastCall.includes(pods[n]));
        });
      }),
      SEEDED,
    );
  });
});

describe('a trial', () => {
  const trial = { ...openTrial([], []), moved: { old: [] } };
  const on = (node, createdAt = 0) => aPod(`${node}-${createdAt}`, {}, { node, createdAt });

  test.each([
    ['that a cache still shows in its old place', [on('old'), on('other')], 2, 1],
    ['that has no successor', [on('other')], 2, 1],
    ['that has one', [on('other'), on('new', 9000)], 2, 0],
    ['of a workload that was scaled down', [on('other')], 1, 0],
    ['that came back to its cordoned node', [on('other'), on('old', 9000)], 2, 0],
  ])('awaits, for a pod %s, as many as are missing', (_, live, desired, missing) => {
    expect(movedSubject({ live, checkpoint: { desired } }, { pods: 1, since: 5000 }, trial).missing).toBe(missing);
  });

  test('gives an old pod that turns unready its whole health timeout', () => {
    const state = new Simulation({ replicas: 2 }).state();
    const subject = { state, pods: [{ ...state.live[0], readySince: undefined, createdAt: 0 }], missing: 0 };
    const look = (before, after) =>
      findingsOn([subject], [], { nodes: [] }, { ...trial, ...before }, state.now + after);
    const { awaitedSince, failed } = look({}, 0);
    const later = [-1, 0].map((off) => look({ awaitedSince }, state.timing.healthTimeout + off).failed.length);
    expect([failed.length, ...later]).toEqual([0, 0, 1]);
  });

  test('excuses a DaemonSet only if it ran on none of the old nodes', () => {
    const daemon = (name, readySince) => aPod(name, {}, { owner: { kind: 'DaemonSet', name }, readySince });
    const pods = [daemon('down'), daemon('mixed'), daemon('mixed', 1)];
    expect(openTrial(pods, [{ name: 'node' }]).excused).toEqual(['shop/daemonset/down']);
    expect(openTrial(pods, [{ name: 'node', quarantined: true }]).excused).toEqual([]);
  });

  const node = (name) => ({ name, ready: true, isReplacement: true, image: 'ami-1' });
  const [failed, busy, empty, old] = ['failed', 'busy', 'empty', 'old'].map(node);

  test.each([
    ['failed', [failed, busy, empty, old], ['failed', 'empty'], 'on the new node failed, with the image ami-1'],
    ['failed', [failed, node('doomed')], [], 'the cluster has no others'],
    ['failed', [failed, { ...old, cordoned: true }], ['failed'], 'Cordoned failed.'],
    ['failed', [failed, empty], [], 'the cluster has no others'],
    ['old', [failed, busy, empty, old], [], 'on old, which is not a new node'],
  ])(
    'whose pod fails on the node %s cordons only what is to blame and can be spared (%#)',
    (at, nodes, cordoned, words) => {
      const pods = [on(at), on('busy')];
      const scene = { nodes: nodes.filter(({ name }) => name !== 'old' && name !== 'doomed'), doomed: ['doomed'] };
      const { blamed, failure } = failTrial(trial, [{ pods: [pods[0]], text: 'web' }], scene, { nodes, pods }, 0);
      expect([blamed.nodes, failure]).toEqual([cordoned, expect.stringContaining(words)]);
    },
  );
});

describe('a NodePool', () => {
  const aPool = (budgets, annotations) =>
    nodePoolSchema.parse({ metadata: { name: 'a', generation: 2, annotations }, spec: { disruption: { budgets } } });

  test.each([
    [[{ nodes: '10%' }, { nodes: '0', reasons: ['Empty', 'Drifted'] }], true],
    [[{ nodes: '0%' }], true],
    [[{ nodes: '0', reasons: ['Empty'] }], false],
    [[{ nodes: '0', reasons: [] }], false],
    [[{ nodes: '0', schedule: '0 9 * * *', duration: '8h' }], false],
    [[{ nodes: '10%' }], false],
  ])('with the budgets %j leaves drift to us: %s', (budgets, leaves) => {
    expect(aPool(budgets).leavesDrift).toBe(leaves);
  });

  test.each([
    [undefined, 0, true],
    ['2 1970-01-01T00:00:05Z', 0, false],
    ['2 1970-01-01T00:00:05Z', 6000, true],
    ['1 1970-01-01T00:00:05Z', 0, true],
  ])('after the attempt %s, with a drifted node from %s, is refreshed: %s', (attempt, createdAt, isDue) => {
    const pool = aPool([], attempt ? { 'autoapply.io/refresh-attempt': attempt } : {});
    expect(hasNewDrift(pool, [{ drifted: true, createdAt }], () => undefined)).toBe(isDue);
  });
});
