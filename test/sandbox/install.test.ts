import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { renderChart } from '../../deploy/helm.js';
import { configMap } from '../../deploy/sandbox/objects.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { canI } from '../../kube/access.js';
import { CONFIG_MAPS, DEPLOYMENTS, NODES, PODS, SECRETS } from '../../kube/resources.js';
import { installRoles, objectsIn, SYSTEM, workerToken } from '../support/chart.js';
import { eventually, run } from '../support/process.js';
import { ManifestSet, object } from '../support/sets.js';
import { useWorld } from '../support/hooks.js';

const world = useWorld({ worker: false, install: false });
const INSTALL = 'deploy/install.yaml';

const may = (verb, at, namespace) =>
  canI(
    world.sandbox.api.with({ headers: { 'impersonate-user': `system:serviceaccount:${SYSTEM}:rollkeeper` } }),
    verb,
    at,
    namespace,
  );
const podOf = (text, name) =>
  objectsIn(text).find((one) => one.kind === 'Deployment' && one.metadata.name === name).spec.template.spec;
const containerOf = (text, name) => podOf(text, name).containers[0];

/** Runs the worker as its Deployment would, but on the sandbox's Temporal. */
async function runDeployment(text) {
  const { args, env } = containerOf(text, 'rollkeeper');
  const variables = Object.fromEntries(
    env.filter(({ name }) => name !== 'TEMPORAL_ADDRESS').map(({ name, value }) => [name, value]),
  );
  const KUBECONFIG = await world.sandbox.controlPlane.writeKubeconfig('shipped', await workerToken(world.sandbox));
  return world.startWorker(args.slice(1), { env: { ...variables, KUBECONFIG } });
}

test('install.yaml is what the chart gives (if not: npm run manifest)', async () => {
  expect(readFileSync(INSTALL, 'utf8')).toBe(await renderChart());
});

test('install.yaml passes the restricted level, does the main job, reads no Secret, and deletes cleanly', async () => {
  expect(await world.tool('kubectl', 'apply', '-f', INSTALL)).toMatchObject({ code: 0, stderr: '' });
  const pods = () => world.sandbox.kubelet.pods.list(SYSTEM);
  await eventually(() =>
    expect(
      pods()
        .map(({ labels }) => labels['app.kubernetes.io/component'])
        .sort(),
    ).toEqual(['temporal', 'worker']),
  );
  const privileged = object('v1', 'Pod', 'root', { spec: { containers: [{ name: 'a', image: 'a' }] } });
  await expect(world.sandbox.apply(SYSTEM, privileged)).rejects.toThrow('violates PodSecurity "restricted');
  for (const { raw } of pods()) expect(raw.spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  expect([
    await may('get', SECRETS, 'default'),
    await may('create', DEPLOYMENTS, 'default'),
    await may('patch', NODES, ''),
  ]).toEqual([false, false, false]);

  const worker = await runDeployment(readFileSync(INSTALL, 'utf8'));
  const app = await (await world.space()).deploy('web');
  await app.edit('2');
  await app.runs('2');
  await worker.daemon.stop();
  expect(await world.tool('kubectl', 'delete', '-f', INSTALL, '--timeout=90s')).toMatchObject({ code: 0 });
  expect(await world.tool('kubectl', 'get', '-f', INSTALL, '--ignore-not-found')).toMatchObject({ stdout: '' });
});

test('an install limited to some namespaces works there, applies as a tenant, and can read nothing elsewhere', async () => {
  const [inside, outside] = [await world.space(), await world.space()];
  const values = {
    namespaces: [inside.name],
    replicas: 2,
    watchSecrets: true,
    nodeRefresh: { enabled: true },
    manifestApply: { enabled: true, serviceAccounts: [`${inside.name}/default`] },
  };
  await installRoles(world.sandbox, values);
  await runDeployment(await renderChart(values));
  for (const at of [PODS, CONFIG_MAPS, SECRETS])
    expect([await may('list', at, inside.name), await may('get', at, outside.name)]).toEqual([true, false]);
  const [app, other] = await Promise.all([inside.deploy('web'), outside.deploy('web', { baseline: false })]);

  const RBAC = 'rbac.authorization.k8s.io';
  await inside.apply(
    object(`${RBAC}/v1`, 'Role', 'tenant', { rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }] }),
    object(`${RBAC}/v1`, 'RoleBinding', 'tenant', {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: 'tenant' },
      subjects: [{ kind: 'ServiceAccount', name: 'default' }],
    }),
  );
  const set = new ManifestSet(inside);
  await other.edit('2');
  expect((await set.apply([configMap('web', { v: '2' })])).message).toContain('cannot patch resource "configmaps"');
  expect((await set.apply([configMap('web', { v: '2' })], { serviceAccount: `${inside.name}/default` })).reason).toBe(
    'Applied',
  );
  await app.runs('2');
  expect([other.removed, await set.staged()]).toEqual([[], []]);
});

test('the chart points at an existing Temporal, and refuses values that make no sense', async () => {
  const temporal = {
    address: 'shop.tmprl.cloud:7233',
    namespace: 'shop',
    apiKeySecret: 'api',
    clientCertSecret: 'mtls',
    caSecret: 'mtls',
  };
  const text = await renderChart({ temporal, prometheusOperator: true });
  expect(text).not.toContain('rollkeeper-temporal');
  const { containers, volumes } = podOf(text, 'rollkeeper');
  const [{ mountPath, subPath }] = containers[0].volumeMounts;
  const mounted = Object.fromEntries(
    volumes[0].projected.sources.flatMap(({ secret }) =>
      secret.items.map(({ key, path }) => [`${mountPath}/${path}`, `${secret.name}/${key}`]),
    ),
  );
  const files = containers[0].env.filter(({ name }) => name.endsWith('_PATH'));
  expect([subPath, Object.fromEntries(files.map(({ name, value }) => [name, mounted[value]]))]).toEqual([
    undefined,
    {
      TEMPORAL_API_KEY_PATH: 'api/key',
      TEMPORAL_TLS_CLIENT_CERT_PATH: 'mtls/tls.crt',
      TEMPORAL_TLS_CLIENT_KEY_PATH: 'mtls/tls.key',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: 'mtls/ca.crt',
    },
  ]);
  expect(objectsIn(text).find(({ kind }) => kind === 'PrometheusRule').spec.groups[0].rules).toHaveLength(8);
  await expect(renderChart({ replica: 2 })).rejects.toThrow('replica');
  await expect(renderChart({ temporal: { apiKeySecret: 'api' } })).rejects.toThrow('set temporal.address too');
});

test('the worker has minutes to load, and is not restarted for being unready', () => {
  const { startupProbe, livenessProbe } = containerOf(readFileSync(INSTALL, 'utf8'), 'rollkeeper');
  expect([startupProbe.httpGet.path, livenessProbe.httpGet.path]).toEqual(['/healthz', '/healthz']);
  expect(startupProbe.periodSeconds * startupProbe.failureThreshold).toBe(300);
});

test('with assigned user ids no pod names an id, and the restricted level still admits them all', async () => {
  const space = await world.space({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
  const bundled = await renderChart({ assignedUserIds: true });
  const temporal = { address: 'temporal:7233', clientCertSecret: 'mtls', caSecret: 'ca' };
  const external = await renderChart({ assignedUserIds: true, temporal });
  expect(bundled + external).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
  const specs = { temporal: podOf(bundled, 'rollkeeper-temporal'), worker: podOf(external, 'rollkeeper') };
  expect(specs.temporal.containers[0].env.map(({ name }) => name)).toEqual(expect.arrayContaining(['HOME', 'USER']));
  for (const [name, spec] of Object.entries(specs))
    await space.apply(object('v1', 'Pod', name, { spec: { ...spec, serviceAccountName: 'default' } }));
});

test('the compose file is valid, migrates with the version that it serves, and publishes on loopback only', async () => {
  const { stdout } = await run([await programPath('docker-compose'), 'config', '--format', 'json'], {
    env: world.sandbox.env,
  });
  const { services } = JSON.parse(stdout);
  expect(Object.values(services).flatMap(({ ports = [] }) => ports.map((port) => port.host_ip))).toEqual(
    Array(4).fill('127.0.0.1'),
  );
  const [image, version] = services.temporal.image.split(':');
  expect([image, services.schema.image]).toEqual(['temporalio/server', `temporalio/admin-tools:${version}`]);
  expect(services.temporal.configs).toMatchObject([{ target: services.temporal.environment.DYNAMIC_CONFIG_FILE_PATH }]);
  expect(services.worker.volumes).toMatchObject([{ source: world.sandbox.env.KUBECONFIG, read_only: true }]);
});
