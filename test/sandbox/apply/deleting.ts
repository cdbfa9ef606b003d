import { expect, test } from '@jest/globals';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { crd } from '../../support/giant-swarm.js';
import { annotated, ManifestSet, object } from '../../support/sets.js';
import { world } from './world.js';

test.concurrent('delete removes a set, spares what pruning spares, and lets an operator finish first', async () => {
  const set = new ManifestSet(await world.space());
  const { client } = set.space;
  const target = `apply/${set.name}`;
  const [operator, marked] = [
    configMap('operator', {}),
    annotated(configMap('marked', {}), { 'autoapply.io/prune': 'disabled' }),
  ];
  const bucket = object('example.com/v1', 'Bucket', 'files', {}, { finalizers: ['example.com/empty'] });
  await set.apply([object('v1', 'Namespace', set.name), crd('example.com', 'Bucket'), operator, marked, bucket]);

  expect((await world.cli(['delete', target, '--dry-run'])).stdout.split('\n')).toEqual([
    `bucket/files in ${set.name} pruned (dry run)`,
    `configmap/marked in ${set.name} skipped (dry run): It is marked prune: disabled.`,
    `configmap/operator in ${set.name} pruned (dry run)`,
    'customresourcedefinition/buckets.example.com pruned (dry run)',
    `namespace/${set.name} skipped (dry run): Deleting it would delete configmap/marked in ${set.name}.`,
    '',
  ]);
  expect((await set.live(bucket)).metadata).not.toHaveProperty('deletionTimestamp');

  await client.delete(target);
  expect((await set.rollout.reaches('Finalizers')).message).toContain('example.com/empty');
  expect(await set.live(operator)).toBeDefined();
  await set.space.patch('example.com/v1', 'Bucket', 'files', { metadata: { finalizers: null } });
  expect((await set.ended()).message).toBe('3 pruned, 2 skipped.');
  expect([await set.live(operator), await set.live(marked)]).toMatchObject([undefined, { metadata: marked.metadata }]);

  await expect(client.delete(target)).rejects.toThrow(`Cannot delete: namespace rollkeeper-system keeps no set`);
  await expect(client.delete('configmap/marked')).rejects.toThrow('Only a set can be deleted');
  expect(await set.staged()).toEqual([]);
});

test.concurrent('a set whose objects have all gone is deleted all the same', async () => {
  const set = new ManifestSet(await world.space());
  await set.apply([configMap('only', {})]);
  await set.space.delete('v1', 'ConfigMap', 'only');
  await set.space.client.delete(`apply/${set.name}`);
  expect((await set.ended()).reason).toBe('Applied');
  await expect(set.space.client.delete(`apply/${set.name}`)).rejects.toThrow('keeps no set');
});
