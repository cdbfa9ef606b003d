import { expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { SCRAPED } from '../../../deploy/sandbox/pod-metrics.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

const APP = { replicas: 2, podAnnotations: { [SCRAPED]: 'true' } };
const check = (query) => ({ name: 'errors', query, max: 0.05, interval: '1s' });
const annotated = (query) => ({ ...APP, annotations: { 'autoapply.io/checks': JSON.stringify([check(query)]) } });

test("a StatefulSet's mended pod is not judged by the samples of the failed one of its name", async () => {
  const query = 'max(max_over_time(app_error_ratio{namespace="$namespace", pod=~"$pods"}[$range]))';
  const app = await (await world.space()).deploy('db', { kind: 'StatefulSet', ...annotated(query) });
  await app.edit('errors');
  await app.reaches('CheckFailed');
  await app.edit('2');
  await eventually(() => expect(app.values()).toContain('2'));
  expect(await app.reaches('CheckFailed', 'Restarted')).toMatchObject({ reason: 'Restarted' });
  await app.runs('2');
});

test("an annotation cannot read another namespace with the worker's credentials, and the policy can", async () => {
  const [space, query] = [await world.space(), 'max(up) - 1'];
  const app = await space.deploy('web', annotated(query));
  await app.edit('2');
  const held = await eventually(async () => {
    const status = await app.status();
    expect(['CheckInconclusive', 'Restarted']).toContain(status.reason);
    return status;
  });
  expect(held.message).toContain(`inconclusive: up lacks namespace="${space.name}"`);

  await world.sandbox.apply('', policy('wide', { checks: [{ ...check(query), namespaces: [space.name] }] }));
  await app.runs('2');
});
