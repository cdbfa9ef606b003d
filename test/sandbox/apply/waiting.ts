import { expect, test } from '@jest/globals';
import { configMap, podTemplate } from '../../../deploy/sandbox/objects.js';
import { pathOf } from '../../../kube/resources.js';
import { freePort } from '../../../worker/dev-server/daemon.js';
import { crd } from '../../support/giant-swarm.js';
import { eventually } from '../../support/process.js';
import { annotated, ManifestSet, object } from '../../support/sets.js';
import { world } from './world.js';

test.concurrent('a custom resource is pruned only once the controller has vouched for its successor', async () => {
  const set = new ManifestSet(await world.space());
  const definition = crd('example.com', 'Database');
  definition.spec.versions[0].subresources = { status: {} };
  const database = (name) => object('example.com/v1', 'Database', name, { spec: { size: 1 } });
  const unwatched = annotated(database('unwatched'), { 'autoapply.io/wait': 'disabled' });
  const report = (status, observedGeneration) =>
    set.space.api.transport.json({
      method: 'PATCH',
      path: `${pathOf({ apiVersion: 'example.com/v1', plural: 'databases', namespaced: true }, set.name, 'new')}/status`,
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { status: { conditions: [{ type: 'Ready', status, observedGeneration }] } },
    });
  const says = (words) => eventually(async () => expect((await set.rollout.status()).message).toContain(words));
  const first = await set.apply([definition, database('old')], { wait: true, skipWait: ['database.example.com'] });
  expect(first.reason).toBe('Applied');

  await set.start([definition, database('new'), unwatched], { prune: true });
  await says(`database/new in ${set.name}: Its controller has given it no status yet`);
  await report('True', 0);
  await says('has not seen the change');
  expect(await set.live(database('old'))).toBeDefined();
  await report('True', 1);
  expect([(await set.ended()).reason, await set.live(database('old'))]).toEqual(['Applied', undefined]);
});

test.concurrent.each([
  ['fine', 'Applied', '2 created'],
  ['broken', 'NotReady', 'It has failed'],
])('a Job that removes itself at once is judged first (config %s)', async (v, reason, words) => {
  const set = new ManifestSet(await world.space());
  const template = podTemplate('job', { pod: { restartPolicy: 'Never' } });
  const job = object('batch/v1', 'Job', 'job', { spec: { backoffLimit: 0, ttlSecondsAfterFinished: 0, template } });
  expect(await set.apply([configMap('job', { v }), job], { wait: true })).toMatchObject({
    reason,
    message: expect.stringContaining(words),
  });
  await eventually(async () => expect(await set.live(job)).toBeUndefined());
});

test.concurrent("an apply ends though a webhook that is down keeps its Job's TTL from it", async () => {
  const set = new ManifestSet(await world.space());
  const template = podTemplate('absent', { pod: { restartPolicy: 'Never' } });
  const job = object('batch/v1', 'Job', 'job', { spec: { ttlSecondsAfterFinished: 0, template } });
  await set.start([job], { wait: true });
  await set.rollout.reaches('AwaitingReady');
  const webhook = {
    name: 'down.example.com',
    clientConfig: { url: `https://127.0.0.1:${await freePort()}` },
    rules: [{ apiGroups: ['batch'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['jobs'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': set.name } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  await set.space.apply(
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', set.name, { webhooks: [webhook] }),
  );
  await eventually(() => expect(set.space.patch('batch/v1', 'Job', 'job', {})).rejects.toThrow('calling webhook'));
  await set.space.client.signal(`apply/${set.name}`, 'cancel');
  expect((await set.ended()).reason).toBe('CancelRequested');
});
