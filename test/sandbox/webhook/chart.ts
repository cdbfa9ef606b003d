import { afterAll, describe, expect, test } from '@jest/globals';
import { renderChart } from '../../../deploy/helm.js';
import { Api } from '../../../kube/api.js';
import { WEBHOOK_CONFIGURATIONS } from '../../../kube/resources.js';
import { register } from '../../../worker/admission/registration.js';
import { objectsIn, SYSTEM, workerToken } from '../../support/chart.js';
import { eventually } from '../../support/process.js';
import { issuedAgo, metric, registration, startWorker, stopWorkers, world } from './world.js';

describe('the chart', () => {
  const OWN = 'released';
  afterAll(stopWorkers);

  async function helm(...args) {
    expect(await world.tool('helm', ...args, '-n', OWN)).toMatchObject({ code: 0 });
  }
  const upgrade = (values) =>
    helm(
      'upgrade',
      '--install',
      OWN,
      'deploy/chart',
      '--skip-crds',
      '--set',
      `temporal.address=temporal:7233,${values}`,
    );

  test('installs, upgrades beside what the worker wrote, and takes the registration away again', async () => {
    const { api, controlPlane } = world.sandbox;
    await world.sandbox.createNamespace(OWN);
    await upgrade('versionedConfig.enabled=true');
    const KUBECONFIG = await controlPlane.writeKubeconfig(OWN, await workerToken(world.sandbox, OWN));
    const worker = await startWorker(['--system-namespace', OWN], { env: { KUBECONFIG } });
    await eventually(async () => expect(await metric(worker, 'reachable')).toBe(1));

    const { metadata, webhooks } = await registration(OWN);
    await upgrade('versionedConfig.enabled=true,replicas=2');
    expect(await registration(OWN)).toMatchObject({ metadata: { generation: metadata.generation }, webhooks });

    await upgrade('versionedConfig.enabled=false');
    expect(await registration(OWN)).toBeUndefined();
    await upgrade('versionedConfig.enabled=true');
    await eventually(async () => expect((await registration(OWN)).webhooks).toEqual(webhooks));

    // One that the worker has put back is still the release's.
    await api.delete(WEBHOOK_CONFIGURATIONS, metadata, { preconditions: {} });
    await eventually(async () => expect((await registration(OWN)).webhooks).toEqual(webhooks));
    await helm('uninstall', OWN);
    expect(await registration(OWN)).toBeUndefined();
  });

  test('lets the worker write no other registration', async () => {
    const api = Api.open({ kubeconfig: world.kubeconfig });
    const { apiVersion, kind } = WEBHOOK_CONFIGURATIONS;
    const other = { apiVersion, kind, metadata: { name: 'other' } };
    await expect(api.apply(WEBHOOK_CONFIGURATIONS, other.metadata, other)).rejects.toThrow('forbidden');
    await expect(api.create(WEBHOOK_CONFIGURATIONS, '', other)).rejects.toThrow('forbidden');
    api.transport.close();
  });

  test('has the Service that a worker with no URL registers', async () => {
    const objects = objectsIn(await renderChart({ versionedConfig: { enabled: true }, temporal: { address: 'a:1' } }));
    const [service, deployment] = ['Service', 'Deployment'].map((kind) => objects.find((one) => one.kind === kind));
    // The sandbox routes no Service, so nothing may match this: no worker probes, and the namespace does not exist.
    await stopWorkers();
    const flags = { systemNamespace: SYSTEM, namespaces: ['nowhere'] };
    const trusted = [(await issuedAgo(0)).cert];
    const stored = await register(world.sandbox.api, flags, trusted, await registration());
    const [{ port, targetPort }] = service.spec.ports;
    expect(stored.webhooks[0].clientConfig.service).toEqual({ ...service.metadata, port });
    expect(await register(world.sandbox.api, flags, trusted, stored)).toBe(stored);
    expect(deployment.spec.template.spec.containers[0]).toMatchObject({
      args: expect.arrayContaining(['--versioned-config']),
      ports: expect.arrayContaining([{ name: targetPort, containerPort: 9443 }]),
      readinessProbe: { httpGet: { path: '/readyz/webhook' } },
    });
  });
});
