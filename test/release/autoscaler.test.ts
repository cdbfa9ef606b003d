import { once } from 'node:events';
import { createServer } from 'node:https';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { issue } from '../support/certificates.js';
import { useWorld } from '../support/hooks.js';
import { eventually } from '../support/process.js';

const world = useWorld({ hurried: false });
const GROUP = 'metrics.k8s.io/v1beta1';
/** In MiB, shared evenly by the pods that serve. Each asks for 100, and the autoscaler aims at half of that. */
let load = 200;
let server;

/** Stands in for the metrics server. The autoscaler is Kubernetes' own. */
function answer(path) {
  const [, namespace] = /namespaces\/([^/]+)\/pods/.exec(path) ?? [];
  const resources = [{ name: 'pods', singularName: '', namespaced: true, kind: 'PodMetrics', verbs: ['get', 'list'] }];
  if (!namespace) return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: GROUP, resources };
  const serving = world.sandbox.kubelet.pods.list(namespace).filter((pod) => pod.serving);
  const items = serving.map(({ name, labels }) => ({
    metadata: { namespace, name, labels },
    timestamp: new Date().toISOString(),
    window: '15s',
    containers: [{ name: 'app', usage: { memory: `${Math.floor(load / serving.length)}Mi` } }],
  }));
  return { kind: 'PodMetricsList', apiVersion: GROUP, metadata: {}, items };
}

beforeAll(async () => {
  server = createServer(await issue('DNS:localhost'), ({ url }, response) => {
    response.writeHead(url.startsWith(`/apis/${GROUP}`) ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(answer(url)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [group, version] = GROUP.split('/');
  const service = { namespace: 'default', name: 'metrics', port: server.address().port };
  await world.sandbox.apply(
    'default',
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'metrics' },
      spec: { type: 'ExternalName', externalName: 'localhost' },
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `${version}.${group}` },
      spec: { group, version, service, insecureSkipTLSVerify: true, groupPriorityMinimum: 100, versionPriority: 100 },
    },
  );
});
afterAll(() => server.close().closeAllConnections());

test('an autoscaler does not scale for the extra pod, and its scaling leaves no released pod', async () => {
  const space = await world.space({ annotations: { 'autoapply.io/canary-soak': '1h' } });
  const app = await space.deploy('web', { container: { resources: { requests: { memory: '100Mi' } } } });
  const target = { type: 'Utilization', averageUtilization: 50 };
  await space.apply({
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
      maxReplicas: 10,
      metrics: [{ type: 'Resource', resource: { name: 'memory', target } }],
      behavior: { scaleDown: { stabilizationWindowSeconds: 0 } },
    },
  });
  const reads = (utilization, replicas) =>
    eventually(async () => {
      const { status } = await space.get('autoscaling/v2', 'HorizontalPodAutoscaler', 'web');
      expect([status.currentMetrics?.[0].resource.current.averageUtilization, status.desiredReplicas]).toEqual([
        utilization,
        replicas,
      ]);
    });
  await reads(50, 4);
  await app.edit('2');
  await reads(40, 4);
  expect(app.values()).toEqual([...'11112']);

  load = 300;
  await eventually(async () => expect((await app.live()).spec.replicas).toBe(6));
  expect(await space.cli('skip', 'canary', app.target)).toMatchObject({ code: 0 });
  await eventually(() => expect(app.values()).toEqual([...'222222']));
  await app.reaches('Restarted');
  expect([app.pods.filter(({ labels }) => labels['autoapply.io/released']), app.lowest >= 3]).toEqual([[], true]);
});
