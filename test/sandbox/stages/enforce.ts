import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { world } from './world.js';

test.concurrent('annotations do not weaken what is enforced, and each that tries gets an Event', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/canary': 'false', 'autoapply.io/rollback': 'Off' } });
  const annotations = { 'autoapply.io/max-unavailable': '100%', 'autoapply.io/bake': '0s' };
  const web = await space.deploy('web', { kind: 'ReplicaSet', annotations });
  await web.edit('2');
  await web.runs('2');
  expect(web.batches[0]).toBe(1);
  expect(web.lowest).toBeGreaterThanOrEqual(2);
  expect((await space.event('web', 'Enforced')).message).toBe(
    'autoapply.io/max-unavailable would weaken maxUnavailable, which an AutoApplyConfig enforces. It has no effect.',
  );
  // Kubernetes keeps the Events of a namespace in `default`.
  const elsewhere = Object.assign(Object.create(space), { name: 'default' });
  expect((await elsewhere.event(space.name, 'Enforced')).message).toContain('autoapply.io/canary would weaken canary');

  const other = await space.deploy('other', { replicas: 1, annotations: { 'autoapply.io/strategy': 'evict' } });
  await space.apply(policy('stricter', { enforce: ['strategy'] }));
  expect((await space.event(other.name, 'Enforced')).message).toContain('autoapply.io/strategy would weaken strategy');
});
