import { describe, expect, test } from '@jest/globals';
import { Command } from 'commander';
import fc from 'fast-check';
import { refreshRequest } from '../../client/refresh/request.js';
import { renderChart } from '../../deploy/helm.js';
import { nodeSchema } from '../../model/kube/node.js';
import { warningsAbout } from '../../model/refresh/group.js';
import {
  byInstance,
  isOfThisCluster,
  watchReplacements,
  whyMasterGoesLater,
  whyMasterIsUnproven,
  whyMasterMustStay,
  whyQuorumNeedsWaiting,
} from '../../model/refresh/joining.js';
import { readWishes, refreshSettingsSchema } from '../../model/refresh/request.js';
import { preferencesFor, standingOf } from '../../model/refresh/rules.js';
import { register } from '../../worker/command.js';
import { SEEDED } from '../support/model.js';

const REFRESH = 'alpha.giantswarm.io/instance-refresh';
const MASTER = { tags: { 'k8s.io/role/master': '1' } };
const [UP, WAITING] = ['InService', 'Terminating:Wait'];

/** `states` are by instance id. */
function aGroup(states, more = {}) {
  const instances = Object.entries(states).map(([id, state]) => ({ id, state, isProtected: false, weight: 1 }));
  const desired = instances.filter(({ state }) => state !== WAITING).length;
  return { name: 'pool', tags: {}, instances, suspended: [], desired, warmup: 300, ...more };
}

/** By instance id, the status of its Node's Ready condition, or null for a Node that has reported none. */
const nodesOf = (statuses) =>
  byInstance(
    Object.entries(statuses).map(([id, status]) =>
      nodeSchema.parse({
        metadata: { name: `node-${id}` },
        spec: { providerID: `aws:///eu-west-1a/${id}` },
        status: { conditions: status && [{ type: 'Ready', status }] },
      }),
    ),
  );

describe('a request', () => {
  test.each([
    [{ [`${REFRESH}-min-healthy-percentage`]: '50', [`${REFRESH}-min-healhty-percentage`]: '60' }, 'disagree'],
    [{ 'alpha.aws.giantswarm.io/instance-refresh': 'false' }, 'disagree'],
    [{ 'autoapply.io/join-timeout': 'soon' }, 'join-timeout'],
    [{ 'autoapply.io/no-drain': 'please' }, 'no-drain'],
  ])('with the annotations %j has a problem', (extra, words) => {
    expect(readWishes({ [REFRESH]: 'true', ...extra }).problems).toEqual([expect.stringContaining(words)]);
  });

  test.each([
    ['asg', { minHealthy: 20, maxHealthy: 150 }, 'at most 100 above'],
    ['deployment', {}, 'has no nodes'],
    ['asg', { releaseVersion: '1.33.0-20260101' }, '--release-version is not for asg targets'],
    ['asg', { drain: false, drainHook: 'drain' }, 'cannot be set beside --drain-hook'],
    ['nodepool', { minHealthy: 50 }, '--min-healthy is not for nodepool targets'],
    ['nodepool', { drain: false }, '--no-drain is for Auto Scaling groups'],
    ['nodegroup', {}, 'is not nodegroup/CLUSTER/NAME'],
  ])('for a %s with %j is refused', (kind, options, words) => {
    expect(() => refreshRequest({ kind, namespace: '', name: 'x' }, options)).toThrow(words);
  });

  test('sends what AWS takes, and a minimum of its own only where it must', () => {
    const maybe = (min, max) => fc.option(fc.integer({ min, max }), { nil: undefined });
    const settings = fc
      .record({ minHealthy: maybe(0, 100), maxHealthy: maybe(100, 200) })
      .filter((one) => refreshSettingsSchema.safeParse(one).success);
    fc.assert(
      fc.property(settings, maybe(0, 100), (asked, policy) => {
        const { MinHealthyPercentage: min, MaxHealthyPercentage: max } = preferencesFor(asked, { minHealthy: policy });
        expect(max).toBe(asked.maxHealthy);
        if (max !== undefined) expect(max - min).toBeLessThanOrEqual(100);
        if (asked.minHealthy !== undefined || policy === undefined) expect(min).toBe(asked.minHealthy ?? 90);
        else if (max === undefined) expect(min).toBeUndefined();
        else expect(min).toBeGreaterThanOrEqual(policy);
      }),
      SEEDED,
    );
  });

  test.each([
    [undefined, 0, 1],
    [0, 300, 1],
    [60, 0, 0],
  ])("with the warm-up %s, where the group's is %s, gets %s warnings", (warmup, own, warnings) => {
    expect(warningsAbout(aGroup({}, { warmup: own }), { hasNodes: false, warmup })).toHaveLength(warnings);
  });
});

describe('a refresh', () => {
  test.each([
    ...['Pending', 'InProgress', 'Baking', 'RollbackInProgress', 'Unheard'].map((status) => [status, {}, 'Refreshing']),
    ['Successful', {}, 'Refreshed'],
    ['Failed', {}, 'RefreshFailed'],
    ['RollbackSuccessful', {}, 'RefreshFailed'],
    ['RollbackFailed', {}, 'RefreshFailed'],
    ['Cancelled', {}, 'CancelledOutside'],
    ['Cancelled', { cancelled: true }, 'CancelRequested'],
    ['Successful', { draining: ['A node.'] }, 'Draining'],
    ['Successful', { awaited: 'One.' }, 'AwaitingReplacements'],
    ['Successful', { awaited: 'One.', cancelled: true }, 'CancelRequested'],
    ['Failed', { awaited: 'One.' }, 'RefreshFailed'],
    ['Cancelled', { awaited: 'One.', isHolding: true }, 'AwaitingReplacements'],
    ['InProgress', { failure: 'Late.' }, 'Cancelling'],
    ['Cancelled', { failure: 'Late.' }, 'NotReady'],
    ['Successful', { failure: 'Late.' }, 'NotReady'],
    ['Cancelled', { failure: 'Late.', quorum: 'Kept.' }, 'DeadNode'],
    ['Cancelling', { failure: 'Failed.', spared: ['i-1'] }, 'NodesFailed'],
    ['Successful', { unproven: { reason: 'Checking' } }, 'Checking'],
    ['Cancelled', { unproven: { reason: 'Checking' }, isHolding: true }, 'Checking'],
    ['Cancelled', { unproven: { reason: 'Checking' } }, 'CancelledOutside'],
    ['InProgress', { awaited: 'One.', isHolding: true, quorum: 'Kept.' }, 'AwaitingReplacements'],
  ])('that is %s, with %j, stands as %s', (status, findings, reason) => {
    const refresh = { id: '1', group: 'pool', status, percent: 100 };
    expect(standingOf(refresh, { cancelled: false, draining: [], isHolding: false, ...findings }).reason).toBe(reason);
  });
});

describe('replacements', () => {
  const FRESH = { old: ['old'], missed: {} };
  const look = (group, nodes, before = FRESH, now = 0) => watchReplacements(group, nodesOf(nodes), before, 1000, now);

  test('are awaited until each is a Ready Node, whatever has become of the old instances', () => {
    const instance = fc.record({
      isOld: fc.boolean(),
      state: fc.constantFrom('Pending', 'Pending:Wait', UP, 'Terminating', 'Standby'),
      node: fc.constantFrom('True', 'False', 'Unknown', null, undefined),
    });
    fc.assert(
      fc.property(fc.array(instance, { maxLength: 4 }), (all) => {
        const entries = Object.entries(all);
        const group = aGroup(Object.fromEntries(entries.map(([id, { state }]) => [id, state])), { desired: 0 });
        const nodes = Object.fromEntries(entries.flatMap(([id, { node }]) => (node === undefined ? [] : [[id, node]])));
        const first = look(group, nodes, {
          old: entries.filter(([, { isOld }]) => isOld).map(([id]) => id),
          missed: {},
        });
        const lacks = all.some(
          ({ isOld, state, node }) => !isOld && !/Terminating|Standby/.test(state) && node !== 'True',
        );
        expect([first.awaited !== undefined, first.joining.failure]).toEqual([lacks, undefined]);
        expect(look(group, nodes, first.joining, 999).joining.failure).toBeUndefined();
        expect(look(group, nodes, first.joining, 1000).joining.failure !== undefined).toBe(lacks);
      }),
      SEEDED,
    );
  });

  test('each have their own time, but one that died before it joined hands its clock on', () => {
    const { joining } = look(aGroup({ a: UP }), {});
    expect(look(aGroup({ a: UP, b: UP }), { a: 'True' }, joining, 1000).awaited).toContain('b has not become a Node');
    const gap = look(aGroup({}, { desired: 1 }), {}, joining, 500);
    expect(gap.awaited).toContain('AWS has not launched all instances');
    expect(look(aGroup({ b: UP }), { b: 'False' }, gap.joining, 1000).joining.failure).toContain('node-b is not Ready');
  });

  test.each([{}, MASTER])('that have failed and wait behind the hook fill no place (%j)', (role) => {
    expect(look(aGroup({ a: WAITING }, { ...role, desired: 1 }), {}).awaited).toContain('AWS has not launched');
  });

  test('that AWS has yet to launch hold the drain for two minutes', () => {
    const group = aGroup({ old: WAITING }, { desired: 1 });
    const { joining, awaited } = look(group, { old: 'True' });
    expect(awaited).toContain('AWS has yet to launch');
    expect(look(group, { old: 'True' }, joining, 120_000)).toEqual({ joining });
  });

  test('that were late stay so', () => {
    const failed = { ...FRESH, failure: 'Late.' };
    expect(look(aGroup({ a: UP }), { a: 'True' }, failed)).toEqual({ joining: failed });
  });

  test("of a master are not awaited while the old one may hold etcd's volume, unless an earlier one is missing too", () => {
    expect(look(aGroup({ old: WAITING, a: UP }, MASTER), {}).awaited).toBeUndefined();
    expect(look(aGroup({ old: WAITING, a: UP, b: UP }, MASTER), {}).awaited).toBeDefined();
    expect(look(aGroup({ old: WAITING, a: UP }, { ...MASTER, desired: 2 }), {}).awaited).toBeDefined();
    expect(look(aGroup({ old: WAITING, a: UP }), {}).awaited).toBeDefined();
  });
});

describe('a master', () => {
  const master = aGroup({ a: UP }, MASTER);

  test.each([
    [{ b: UP }, { a: 'True', b: 'True' }, undefined],
    [{ b: UP }, { a: 'True', b: 'False' }, 'DeadNode'],
    [{ b: WAITING }, { a: 'True', b: 'True' }, 'DeadNode'],
    [{}, { a: 'True' }, 'DeadNode'],
    [{ b: UP }, { a: 'False', b: 'False' }, undefined],
  ])('beside one with the instances %j, and with the Nodes %j, is held by %s', (states, nodes, reason) => {
    expect(whyMasterMustStay(master, [aGroup(states, { desired: 1 })], nodesOf(nodes))?.reason).toBe(reason);
  });

  test('that is Ready is let go from behind the hook only as the one member that its group lacks', () => {
    const instance = fc.record({ state: fc.constantFrom(UP, WAITING, 'Terminating'), isReady: fc.boolean() });
    fc.assert(
      fc.property(fc.array(instance, { maxLength: 6 }), fc.integer({ min: 0, max: 5 }), (all, desired) => {
        const states = Object.fromEntries(all.map(({ state }, id) => [id, state]));
        const nodes = nodesOf(Object.fromEntries(all.map(({ isReady }, id) => [id, isReady ? 'True' : 'False'])));
        const ready = (state) => all.filter((one) => one.isReady && one.state === state).length;
        const isKept = whyQuorumNeedsWaiting(aGroup(states, { ...MASTER, desired }), nodes) !== undefined;
        expect(isKept).toBe(ready(WAITING) > 0 && desired - ready(UP) > 1);
        expect(whyQuorumNeedsWaiting(aGroup(states, { desired }), nodes)).toBeUndefined();
      }),
      SEEDED,
    );
  });

  test.each([
    [{ a: WAITING, b: WAITING }, [], undefined],
    [{ a: WAITING, b: WAITING }, ['a'], 'The master b stays until a has gone.'],
    [{ a: 'Terminating:Retained', b: WAITING }, [], undefined],
    [{ a: 'Terminating:Proceed', b: WAITING }, [], 'The master b stays until a has gone.'],
  ])('goes after the one before it: %j, with the drains %j', (states, begun, expected) => {
    expect(whyMasterGoesLater('b', aGroup(states, MASTER), begun)).toBe(expected);
    expect(whyMasterGoesLater('b', aGroup(states), begun)).toBeUndefined();
  });

  test('is not refreshed until its successor has joined, though the old one still waits', () => {
    const group = aGroup({ old: WAITING, a: UP }, MASTER);
    expect(whyMasterIsUnproven(group, nodesOf({ old: 'True' }))).toContain('has yet to join');
    expect(whyMasterIsUnproven(group, nodesOf({ a: 'True' }))).toBeUndefined();
  });

  test('is given advice that is safe to paste', () => {
    const fellow = aGroup({ b: UP }, { name: 'b; reboot' });
    expect(whyMasterMustStay(master, [fellow], nodesOf({ a: 'True' })).message).toMatch(/refresh-nodes asg\/NAME$/);
  });
});

describe('a group with no Node', () => {
  const SHOP = 'kubernetes.io/cluster/shop';

  test.each([
    [{ [SHOP]: 'owned' }, { [SHOP]: 'owned' }, { b: 'False' }, true],
    [{ [SHOP]: 'owned' }, { [SHOP]: 'owned' }, {}, false],
    [{ [`${SHOP}-staging`]: 'owned' }, { [SHOP]: 'owned' }, { b: 'True' }, false],
    [{ [SHOP]: 'shared' }, { [SHOP]: 'owned' }, { b: 'True' }, false],
    [{ team: 'owned' }, { team: 'owned' }, { b: 'True' }, false],
  ])("tagged %j, beside one tagged %j with the Nodes %j, is this cluster's: %s", (tags, theirs, nodes, isOurs) => {
    const other = aGroup({ b: UP }, { tags: theirs });
    expect(isOfThisCluster(aGroup({ a: WAITING }, { tags }), [other], nodesOf(nodes))).toBe(isOurs);
  });
});

describe('draining at any time', () => {
  const drainTag = 'eks:cluster-name=shop';

  test('is switched on by the chart, which refuses it without a hook', async () => {
    const nodeRefresh = { enabled: true, drainTag };
    expect(await renderChart({ nodeRefresh: { ...nodeRefresh, drainHook: 'drain' } })).toContain(
      `"--drain-tag=${drainTag}"`,
    );
    await expect(renderChart({ nodeRefresh })).rejects.toThrow('needs nodeRefresh.enabled and nodeRefresh.drainHook');
  });

  test.each(['--node-refresh', '--drain-hook=drain', '--node-refresh --drain-hook=drain --namespaces=shop'])(
    'is refused by a worker with %s',
    async (flags) => {
      const program = new Command();
      register(program);
      const args = [
        'worker',
        '--kubeconfig=/nonexistent',
        '--health-probe-bind-address=0',
        '--metrics-bind-address=0',
        `--drain-tag=${drainTag}`,
        ...flags.split(' '),
      ];
      await expect(program.parseAsync(args, { from: 'user' })).rejects.toThrow('--drain-tag needs');
    },
  );
});
