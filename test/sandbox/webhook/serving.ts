import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { SECRETS, WEBHOOK_CONFIGURATIONS } from '../../../kube/resources.js';
import { VERSIONED_LABEL } from '../../../model/policy/versioning.js';
import { CERTIFICATE_SECRET } from '../../../worker/admission/certificate-secret.js';
import { MAX_BYTES } from '../../../worker/admission/review.js';
import { SYSTEM } from '../../support/chart.js';
import { eventually } from '../../support/process.js';
import { post, reviewOf } from '../../support/reviews.js';
import {
  createPod,
  issuedAgo,
  labelled,
  POD,
  reached,
  registration,
  reviews,
  reviewsPods,
  startWorker,
  stopWorkers,
  storedPair,
  storePair,
  world,
} from './world.js';

describe('with two replicas', () => {
  const SECRET = { namespace: SYSTEM, name: CERTIFICATE_SECRET };
  let leader, follower, space;

  beforeAll(async () => {
    leader = await startWorker(['--leader-elect']);
    [follower, space] = await Promise.all([startWorker(['--leader-elect']), labelled()]);
    await reached();
  });
  afterAll(stopWorkers);

  const send = async ({ webhook }, body) => post(webhook, (await registration()).trusted, body);

  test('the new pods of a labelled namespace are reviewed, and no others', async () => {
    await reviewsPods(leader, space);
    const before = await reviews(leader);
    await world.tool('kubectl', 'label', 'namespace', 'kube-system', SYSTEM, `${VERSIONED_LABEL}=true`);
    for (const other of [await world.space(), { name: 'kube-system' }]) await createPod(other);
    expect(await reviews(leader)).toBe(before);
    expect((await registration()).webhooks[0]).toMatchObject({
      rules: [{ operations: ['CREATE'], resources: ['pods'] }],
      namespaceSelector: { matchExpressions: [{ operator: 'NotIn', values: ['kube-system', SYSTEM] }] },
      failurePolicy: 'Ignore',
      timeoutSeconds: 3,
      reinvocationPolicy: 'IfNeeded',
      sideEffects: 'NoneOnDryRun',
    });
  });

  test('both refuse what is wrong, count it, and go on to answer what is right', async () => {
    const foreign = reviewOf(space.name, { ...POD, metadata: { namespace: 'bank' } });
    for (const worker of [leader, follower]) {
      const statuses = [];
      for (const body of ['{', '['.repeat(100_000), foreign, ' '.repeat(MAX_BYTES + 1), reviewOf(space.name, POD)])
        statuses.push((await send(worker, body)).status);
      expect([statuses, await reviews(worker, 'refused')]).toEqual([[400, 400, 400, 413, 200], 4]);
    }
  });

  test.each([
    ['due', async () => storePair(await issuedAgo(300))],
    ['corrupt', () => world.sandbox.api.merge(SECRETS, SECRET, { data: { 'tls.crt': btoa('junk'), 'tls.key': null } })],
    ['deleted', () => world.sandbox.api.delete(SECRETS, SECRET, { preconditions: {} })],
  ])('a certificate that is %s is replaced on both, and neither ever presents an untrusted one', async (_, spoil) => {
    const presentedBy = async ({ webhook }) =>
      (await post(webhook, undefined, reviewOf(space.name, POD), { rejectUnauthorized: false })).cert;
    const before = await presentedBy(leader);
    await spoil();
    const untrusted = [];
    await eventually(async () => {
      const presented = await Promise.all([leader, follower].map(presentedBy));
      const { trusted } = await registration();
      untrusted.push(...presented.filter((cert) => !trusted.includes(cert)));
      const { cert } = await storedPair();
      expect([presented, cert === before]).toEqual([[cert, cert], false]);
    });
    expect([untrusted, (await registration()).trusted.includes(before)]).toEqual([[], true]);
    await reached();
  });

  test('a registration that is changed is put right', async () => {
    const { metadata, webhooks } = await registration();
    const changed = { ...webhooks[0], failurePolicy: 'Fail', matchConditions: [{ name: 'no', expression: 'false' }] };
    await world.sandbox.api.merge(WEBHOOK_CONFIGURATIONS, metadata, { webhooks: [changed] });
    await eventually(async () => expect((await registration()).webhooks).toEqual(webhooks));
  });

  test('pods are created while the worker is frozen', async () => {
    process.kill(leader.daemon.pid, 'SIGSTOP');
    const created = await createPod(space).finally(() => process.kill(leader.daemon.pid, 'SIGCONT'));
    expect(created.metadata.uid).toBeDefined();
  });

  test('the next leader keeps the registration', async () => {
    await leader.daemon.stop();
    await reviewsPods(follower, space);
    expect((await registration()).webhooks[0].clientConfig.url).toBe(follower.webhook);
  });
});
