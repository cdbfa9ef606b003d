import { expect, test } from '@jest/globals';
import { renderChart } from '../../../deploy/helm.js';
import { policy } from '../../../deploy/sandbox/objects.js';
import { readWorkerInfo } from '../../../kube/worker-info.js';
import { objectsIn, SYSTEM } from '../../support/chart.js';
import { eventually } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { tokens, world } from './world.js';

const RBAC = 'rbac.authorization.k8s.io';
const group = (name) => ({ apiGroup: RBAC, kind: 'Group', name });
const binding = (name, roleRef, subject) =>
  object(`${RBAC}/v1`, 'RoleBinding', name, { roleRef: { apiGroup: RBAC, ...roleRef }, subjects: [subject] });

/** Whoever is impersonated is in `system:authenticated`, as any Google account is on GKE. */
async function mayStrangerRead() {
  const question = ['auth', 'can-i', 'get', 'configmap/rollkeeper-info', '-n', SYSTEM, '--as=stranger@gmail.test'];
  return (await world.tool('kubectl', ...question)).stdout.trim();
}

async function chartsBinding(userRoles) {
  const objects = objectsIn(await renderChart({ userRoles }));
  return objects.find(({ kind, metadata }) => kind === 'RoleBinding' && metadata.name === 'rollkeeper-info');
}

/** A person, and no service account, with one of Kubernetes' own roles in one namespace. */
async function person(space, role) {
  const user = { apiGroup: RBAC, kind: 'User', name: `${role}@example.test` };
  await space.apply(binding(role, { kind: 'ClusterRole', name: role }, user));
  const KUBECONFIG = await world.sandbox.controlPlane.writeKubeconfig(role, tokens[role]);
  const cli = (...args) => world.cli([...args, '-n', space.name], { env: { KUBECONFIG, TEMPORAL_ADDRESS: undefined } });
  await eventually(async () => expect(await cli('list')).toMatchObject({ code: 0 }));
  return cli;
}

test('the chart does not show the policy to everyone who can sign in', async () => {
  expect(await mayStrangerRead()).toBe('no');
});

test.each([
  [{}, ['system:serviceaccounts']],
  [{ policyReaders: ['shop-team'] }, ['shop-team']],
  // What `helm upgrade --reuse-values` brings along from 0.2.0.
  [{ policyReaders: ['system:authenticated'] }, ['system:serviceaccounts']],
  [{ policyReaders: [], publicPolicy: true }, ['system:authenticated']],
])('with the values %j, the policy is shown to %j', async (userRoles, groups) => {
  expect((await chartsBinding(userRoles)).subjects).toEqual(groups.map(group));
});

test('setup takes the policy away from everyone that an earlier setup showed it to', async () => {
  await world.cli(['setup']);
  const everyone = JSON.stringify({ subjects: [group('system:authenticated')] });
  await world.tool('kubectl', 'patch', 'rolebinding/rollkeeper:info', '-n', SYSTEM, '--type=merge', '-p', everyone);
  await eventually(async () => expect(await mayStrangerRead()).toBe('yes'));
  expect(await world.cli(['setup'])).toMatchObject({ code: 0 });
  const { stdout } = await world.tool('kubectl', 'get', 'rolebinding/rollkeeper:info', '-n', SYSTEM, '-o', 'json');
  expect(JSON.parse(stdout).subjects).toEqual([group('system:serviceaccounts')]);
  await eventually(async () => expect(await mayStrangerRead()).toBe('no'));
});

test('a person who may edit a workload still explains, restarts and waits by the policy', async () => {
  const space = await world.space();
  const [app] = await Promise.all(['web', 'spared'].map((name) => space.deploy(name, { replicas: 2 })));
  await world.sandbox.apply('', policy('spare', { excludePods: ['^spared-'] }));
  const [editor, viewer] = await Promise.all(['edit', 'view'].map((role) => person(space, role)));
  await eventually(async () =>
    expect((await readWorkerInfo(world.sandbox.api, SYSTEM, SYSTEM)).configs).toHaveLength(1),
  );
  expect(await editor('explain', 'deploy/spared')).toMatchObject({ stdout: expect.stringContaining('^spared-') });

  expect(await editor('restart', 'configmap/web', '--wait')).toMatchObject({ code: 0 });
  await app.edit('2');
  expect(await editor('wait', 'configmap/web')).toMatchObject({ code: 0 });
  expect(app.values()).toEqual(['2', '2']);
  expect((await viewer('status', 'deploy/web')).stdout).toContain('Completed');
  expect(await viewer('explain', 'deploy/web')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('policyReaders'),
  });
});
