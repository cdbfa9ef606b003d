/** What must hold on Karpenter. The same tests run against its stand-in and against the real one. */
import { expect, test } from '@jest/globals';
import { SCRAPED } from '../../deploy/sandbox/pod-metrics.js';
import { Pool } from './nodepool.js';
import { eventually } from './process.js';

const ERRORS = {
  name: 'errors',
  query: 'max(app_error_ratio{namespace="$namespace", pod=~"$pods"})',
  max: 0.05,
  interval: '1s',
};

const quarantined = (image) => `${image} cordoned autoapply.io/quarantined karpenter.sh/do-not-disrupt`;

export function testNodePools(world) {
  const it = test.concurrent;

  it('drift starts a refresh, a bad image costs no node and is not tried again, and a fix replaces all', async () => {
    const pool = await Pool.start(world, 'opted-in', { annotations: { 'autoapply.io/refresh-on-drift': 'true' } });
    const { rollout, web, space } = pool;
    await pool.apply('ami-crashing-web');
    const { message } = await rollout.reaches('NotReady');
    expect(message).toMatch(/with the image ami-crashing-web: test-\d+\/web-.* The old node \S+ stays\.$/);
    await pool.servesOnOldNodes();
    expect(await pool.nodes()).toEqual([quarantined('ami-crashing-web'), 'ami-old', 'ami-old']);

    const failed = await rollout.runId();
    await space.patch('karpenter.sh/v1', 'NodePool', pool.name, { metadata: { labels: { looked: 'again' } } });
    await world.caughtUp();
    expect(await rollout.runId()).toBe(failed);
    await pool.apply('ami-new');
    await eventually(async () => expect(await pool.nodes()).toEqual(['ami-new', 'ami-new']), 240_000);
    await rollout.reaches('Refreshed');
    expect([web.lowest, web.serving.length]).toEqual([1, 2]);
    const { metadata } = await space.get('karpenter.sh/v1', 'NodePool', pool.name);
    expect(Object.keys(metadata.annotations)).not.toContain('autoapply.io/refresh-attempt');
  });

  it('when a DaemonSet fails on the new node, the pod that moved there goes back', async () => {
    const pool = await Pool.start(world, 'daemon', { app: { annotations: { 'autoapply.io/min-ready': '1h' } } });
    await pool.space.deploy('agent', {
      kind: 'DaemonSet',
      replicas: 2,
      pod: { ...pool.web.options.pod, affinity: {} },
    });
    await pool.drift('ami-crashing-agent');
    await pool.refresh();
    expect((await pool.rollout.reaches('NotReady')).message).toMatch(/ami-crashing-agent: test-\d+\/agent-/);
    await pool.servesOnOldNodes();
  });

  it('pods that are Ready on the new image and fail a check move back to their old node', async () => {
    const annotations = { 'autoapply.io/checks': JSON.stringify([ERRORS]) };
    const pool = await Pool.start(world, 'checked', { app: { annotations, podAnnotations: { [SCRAPED]: 'true' } } });
    await pool.drift('ami-errors');
    await pool.refresh();
    expect((await pool.rollout.reaches('NotReady')).message).toContain('the check errors read 0.5');
    await pool.servesOnOldNodes();
    expect([await pool.nodes(), pool.web.lowest]).toEqual([[quarantined('ami-errors'), 'ami-old', 'ami-old'], 1]);
  });

  it('a pause holds before the next node, and until then the drained node stays', async () => {
    const pool = await Pool.start(world, 'paused', { app: { annotations: { 'autoapply.io/min-ready': '1h' } } });
    const { rollout, web } = pool;
    await pool.drift('ami-new');
    await pool.refresh();
    await eventually(async () => expect((await rollout.status()).message).toContain('not yet available'));
    await rollout.signal('pause');
    expect((await pool.nodes())[2]).toMatch(/^ami-old cordoned .*do-not-disrupt/);
    await web.apply({ annotations: {} });
    expect((await rollout.reaches('PauseRequested')).progress).toEqual({ done: 1, total: 2 });
    await eventually(async () => expect(await pool.nodes()).toEqual(['ami-new', 'ami-old']));

    await web.block();
    await rollout.signal('yolo');
    await rollout.reaches('Refreshed');
    await web.settled();
    expect(await rollout.timeline()).toContainEqual(expect.stringMatching(/^Node 2 of 2: check on paused-/));
  });

  it.each([
    ['cancelled', (rollout) => rollout.signal('cancel')],
    ['terminated', (rollout) => rollout.workflow.terminate()],
  ])('a budget keeps a node past the timeout, and once the refresh is %s nothing of it is left', async (name, end) => {
    const pool = await Pool.start(world, name);
    await pool.web.block();
    await pool.drift('ami-new');
    await pool.refresh({ drainTimeout: 1000 });
    expect((await pool.rollout.reaches('EvictionDenied')).message).toContain('disruption budget web');
    await end(pool.rollout);
    await eventually(async () => expect(await pool.nodes()).toEqual(['ami-old', 'ami-old']));
    expect(pool.web.removed).toEqual([]);
  });

  it('a node that is marked not to be disrupted stays, and a pool that Karpenter rolls by itself is refused', async () => {
    const pool = await Pool.start(world, 'marked');
    const { client } = pool.space;
    await pool.refresh();
    await pool.rollout.reaches('UpToDate');
    const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
    for (const node of pool.old) await pool.space.patch('v1', 'Node', node, { metadata: { annotations } });
    await pool.drift('ami-new');
    await eventually(async () =>
      expect(await client.previewRefresh('nodepool/marked')).toMatchObject({
        groups: [],
        warnings: [expect.stringContaining('marked not to be disrupted, and stay')],
      }),
    );
    await pool.apply('ami-new', [{ nodes: '10%' }]);
    await expect(client.previewRefresh('nodepool/marked')).rejects.toThrow('add { nodes: "0", reasons: [Drifted] }');
  });
}
