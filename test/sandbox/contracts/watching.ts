import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { eventually } from '../../support/process.js';
import { TemporalFront } from '../../support/temporal-front.js';
import { world } from './world.js';

test('a watch does not query a rollout that stands still, and sees it move on', async () => {
  const app = await (await world.space()).deploy('web', { replicas: 2 });
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');

  const front = await TemporalFront.create(world.sandbox);
  const calls = [];
  front.meddle = (headers) => void calls.push(headers[':path'].split('/').at(-1));
  const countOf = (method) => calls.filter((call) => call === method).length;
  await front.open();
  const temporal = { address: front.address, namespace: 'default', tls: false };
  const client = new Rollkeeper({ kubeconfig: world.sandbox.env.KUBECONFIG, namespace: app.space.name, temporal });
  const reasons = [];
  const watching = (async () => {
    for await (const { reason } of client.watch(app.target)) reasons.push(reason);
  })();
  try {
    await eventually(() => expect(countOf('DescribeWorkflowExecution')).toBeGreaterThan(40));
    expect(countOf('QueryWorkflow')).toBeLessThan(10);
  } finally {
    await app.unblock();
    await watching.finally(() => client.close()).finally(() => front.stop());
  }
  expect([reasons[0], reasons.at(-1)]).toEqual(['DisruptionBudget', 'Restarted']);
});
