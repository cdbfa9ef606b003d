import { describe, expect, test } from '@jest/globals';
import { budget, policy } from '../../../deploy/sandbox/objects.js';
import { clearPoliciesAfterEach } from '../../support/hooks.js';
import { withEvictionWebhook } from '../../support/admission.js';
import { deployCustom } from '../../support/operator.js';
import { world } from './world.js';

describe('under an AutoApplyConfig', () => {
  clearPoliciesAfterEach(world);

  test('its strategy and the lowest maxUnavailable are the defaults, and annotations override them', async () => {
    const space = await world.space();
    const readyAfter = '1s';
    const [plain, evicted, halved] = await space.deployAll([
      { name: 'plain', replicas: 4, readyAfter },
      { name: 'evicted', replicas: 4, readyAfter, annotations: { 'autoapply.io/strategy': 'evict' } },
      {
        name: 'halved',
        replicas: 4,
        readyAfter,
        annotations: { 'autoapply.io/strategy': 'evict', 'autoapply.io/max-unavailable': '2' },
      },
    ]);
    await space.apply(policy('a', { strategy: 'rollout', maxUnavailable: 3 }), policy('b', { maxUnavailable: '25%' }));
    await plain.edit('2');
    await Promise.all([plain, evicted, halved].map((app) => app.runs('2')));
    expect((await plain.live()).spec.template.metadata.annotations).toHaveProperty(['autoapply.io/config-digest']);
    expect([evicted.batches, halved.batches]).toEqual([
      [1, 1, 1, 1],
      [2, 2],
    ]);
  });

  test('a selector that Kubernetes would refuse holds restarts', async () => {
    const app = await (await world.space()).deploy('web', { replicas: 2 });
    await app.space.apply(policy('odd', { excludeSelector: { matchExpressions: [{ key: 'tier', operator: 'In' }] } }));
    await app.edit('2');
    expect((await app.reaches('InvalidPolicy')).message).toContain('need values');
    await app.signal('cancel');
    await app.reaches('CancelRequested');
  });

  test('an operator that denies evictions and moves the pods itself is asked for one at a time, within the cap', async () => {
    const spaces = [await world.space(), await world.space()];
    const apps = await Promise.all(spaces.map((space) => deployCustom(space, 'Herd', { replicas: 2 })));
    for (const space of spaces)
      await space.apply(budget('web', { minAvailable: 1 }), policy('one', { maxConcurrentRollouts: 1 }));
    let mostDown = 0;
    world.sandbox.kubelet.pods.subscribe(() => {
      mostDown = Math.max(mostDown, 4 - apps.flatMap((app) => app.serving).length);
    });
    // The worker asks again when the budget's status changes. A second move would hit the successor of the same name.
    const moving = new Set();
    const move = ({ namespace, name }) => {
      const { space, pods } = apps.find((app) => app.space.name === namespace);
      const pod = pods.find((one) => one.name === name);
      if (pod && !moving.has(pod.uid)) {
        moving.add(pod.uid);
        setTimeout(() => space.delete('v1', 'Pod', name), 1000);
      }
      return 500;
    };
    await withEvictionWebhook(spaces, move, async () => {
      await Promise.all(apps.map((app) => app.edit('2')));
      await Promise.all(apps.map((app) => app.runs('2')));
    });
    expect([mostDown, ...apps.map((app) => app.removed.length)]).toEqual([1, 2, 2]);
    expect((await apps[0].status()).reason).toBe('Restarted');
  });

  test('a workload that a webhook blocks for good gives its place up', async () => {
    const [stuck, other] = await Promise.all(
      [1, 2].map(async () => (await world.space()).deploy('web', { replicas: 2 })),
    );
    await stuck.space.apply(policy('one', { maxConcurrentRollouts: 1 }));
    await withEvictionWebhook(
      [stuck.space],
      () => 429,
      async () => {
        await stuck.edit('2');
        await stuck.reaches('EvictionDenied');
        await other.edit('2');
        await other.runs('2');
        expect(stuck.removed).toEqual([]);
        await stuck.signal('cancel');
        await stuck.reaches('CancelRequested');
      },
    );
  });

  test('a Deployment that allows no downtime loses no pod as the canary', async () => {
    const spec = { strategy: { rollingUpdate: { maxUnavailable: 0 } } };
    const app = await (await world.space()).deploy('web', { replicas: 2, spec });
    await app.space.apply(policy('careful', { canary: true }));
    await app.edit('2');
    await app.runs('2');
    expect(app.lowest).toBe(2);
  });
});
