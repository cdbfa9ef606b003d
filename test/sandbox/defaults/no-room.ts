import { expect, test } from '@jest/globals';
import { oneToANode } from '../../../deploy/sandbox/objects.js';
import { withInjector } from '../../support/admission.js';
import { eventually } from '../../support/process.js';
import { deploy, good, isLeftWith, QUICK } from './world.js';

const it = test.concurrent;

async function withFullQuota() {
  const app = await deploy({ annotations: QUICK });
  await app.space.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'four' },
    spec: { hard: { pods: '4' } },
  });
  await eventually(async () =>
    expect((await app.space.get('v1', 'ResourceQuota', 'four')).status.used).toEqual({ pods: '4' }),
  );
  return app;
}

it.each([
  ['a full quota', withFullQuota],
  ['a full cluster', () => deploy({ annotations: QUICK, container: { resources: { requests: { cpu: '600' } } } })],
  ['a host port', () => deploy({ annotations: QUICK, container: { ports: [{ containerPort: 80, hostPort: 80 }] } })],
  ['one pod to a node', () => deploy({ annotations: QUICK, pod: oneToANode('web') })],
  ['Recreate', () => deploy({ annotations: QUICK, spec: { strategy: { type: 'Recreate' } } })],
])('with %s, the first pod is an evicted one', async (_, make) => {
  const app = await make();
  await app.edit('crash');
  await app.reaches('CrashLoop');
  await isLeftWith(app, [...'111', 'crash']);
  await app.edit('2');
  await app.runs('2');
  expect(app.lowest).toBe(2);
});

it('while no pod can be created, none is evicted and the status names the cause', async () => {
  const app = await deploy({ annotations: QUICK });
  const sidecar = { name: 'proxy', image: 'proxy:1' };
  const body = async (injector) => {
    injector.isUp = false;
    await app.edit('2');
    expect((await app.reaches('NoReplacement')).message).toMatch(
      /^No pod is evicted.*failed calling webhook "drain.example.com"/,
    );
    expect([good(app), app.removed]).toEqual([4, []]);
    injector.isUp = true;
    await app.runs('2');
  };
  await withInjector(app.space, sidecar, body, 'Fail');
});
