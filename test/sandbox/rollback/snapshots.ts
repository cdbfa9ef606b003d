import { expect, test } from '@jest/globals';
import { Rollkeeper } from '../../../client/index.js';
import { configMap } from '../../../deploy/sandbox/objects.js';
import { eventually, sleep } from '../../support/process.js';
import { dataOf, snapshotsIn, verdicts, world } from './world.js';

const MANUAL = { annotations: { 'autoapply.io/rollback': 'Manual' } };

test.concurrent('under Manual, a halt names the command, which restores with the rights of its caller', async () => {
  const space = await world.space(MANUAL);
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  await app.edit('crash');
  expect((await app.reaches('CrashLoop')).message).toContain(`rollkeeper undo configmap/web -n ${space.name}`);
  await verdicts(space, 'cm/web', ['Good', 'Failed']);

  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'reader' } };
  const rules = [{ apiGroups: ['', 'autoapply.io'], resources: ['configmaps', 'confighistories'], verbs: ['get'] }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' };
  const subjects = [{ kind: 'ServiceAccount', name: 'default', namespace: space.name }];
  await space.apply({ ...rbac, kind: 'Role', rules }, { ...rbac, kind: 'RoleBinding', roleRef, subjects });
  const path = `/api/v1/namespaces/${space.name}/serviceaccounts/default/token`;
  const { status } = await space.api.transport.json({ method: 'POST', path, body: { spec: {} } });
  const kubeconfig = await world.sandbox.controlPlane.writeKubeconfig('reader', status.token);
  const reader = new Rollkeeper({ kubeconfig, namespace: space.name });
  await eventually(() => expect(reader.undo('cm/web')).rejects.toThrow('cannot patch resource "configmaps"'));
  await reader.close();

  await expect(space.client.undo('cm/wbe')).rejects.toThrow('There is no configmap/wbe');
  await expect(space.client.undo('cm/web', { to: 7 })).rejects.toThrow('has no revision 7');
  expect((await space.cli('diff', 'cm/web')).stdout).toBe(
    '--- configmap/web revision 1\n+++ configmap/web now\n@@ v (changed) @@\n-1\n+crash\n',
  );
  expect(await space.cli('undo', 'cm/web', '--wait')).toMatchObject({
    code: 0,
    stdout: 'The config is running and healthy in 1 workload.\n',
    stderr: expect.stringMatching(/^Restored revision 1 of configmap\/web \(v\).\n/),
  });
  expect([app.values(), app.serving.length]).toEqual([['1', '1'], 2]);
  expect(await space.client.undo('cm/web')).toMatchObject({ keys: [] });
  const again = await space.cli('undo', 'cm/web', '--to', '2', '--wait', '-o', 'json');
  expect([again.code, JSON.parse(again.stdout)]).toMatchObject([1, { revision: 2, wait: { outcome: 'failed' } }]);
});

test.concurrent('a wait fails when its edit is undone before any rollout has halted', async () => {
  const space = await world.space(MANUAL);
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  const looked = new Set();
  const waits = ['cm/web', 'deployment/web'].map((target) =>
    space.client.wait(target, { onProgress: () => looked.add(target) }),
  );
  // The server's clock has seconds only, and an undo in the second of the edit is put down to the edit's writer.
  await Promise.all([eventually(() => expect(looked.size).toBe(2)), sleep(1000)]);
  await space.client.undo('cm/web');
  const undone = { outcome: 'failed', message: expect.stringContaining('Revision 2 of configmap/web was undone at') };
  expect(await Promise.all(waits)).toMatchObject([undone, undone]);
});

test.concurrent(
  'snapshots are bare and bounded, restart nothing, and go when rollback or the history does',
  async () => {
    const space = await world.space();
    const tracked = {
      labels: { 'app.kubernetes.io/instance': 'shop' },
      annotations: { 'meta.helm.sh/release-name': 'shop' },
    };
    await space.apply(configMap('web', { v: '1' }, tracked));
    const env = [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key: 'v' } } }];
    const app = await space.deploy('web', { replicas: 1, data: null, container: { envFrom: [], env } });
    const annotations = { 'configmap.reloader.stakater.com/reload': '.*snapshot.*' };
    const greedy = await space.deploy('greedy', { replicas: 1, annotations });
    const ofWeb = async () => (await snapshotsIn(space)).filter(({ metadata }) => metadata.name.includes('-web-'));
    for (let edit = 1; edit <= 6; edit++) {
      await space.patch('v1', 'ConfigMap', 'web', { data: { unread: `${edit}` } });
      await space.recorded('web', edit);
      await eventually(async () =>
        expect((await space.client.revisions('cm/web')).at(-1)).toMatchObject({ keys: ['unread'], lastGood: true }),
      );
    }
    await eventually(async () =>
      expect(
        (await ofWeb())
          .map(({ data }) => data.unread)
          .sort()
          .join(''),
      ).toBe('23456'),
    );
    const [{ metadata, immutable }] = await ofWeb();
    expect([immutable, metadata.labels, Object.keys(metadata.annotations), metadata.ownerReferences[0].uid]).toEqual([
      true,
      { 'autoapply.io/snapshot': 'true' },
      ['autoapply.io/snapshot-of', 'reloader.stakater.com/ignore'],
      (await space.history('web')).metadata.uid,
    ]);

    await space.patch('v1', 'ConfigMap', 'web', { metadata: { annotations: { 'autoapply.io/rollback': 'Off' } } });
    await eventually(async () => expect(await ofWeb()).toEqual([]));
    expect([app.removed, greedy.removed, await space.client.revisions('cm/web')]).toEqual([[], [], []]);
    await space.delete('apps/v1', 'Deployment', 'greedy');
    await eventually(async () => expect(await snapshotsIn(space)).toEqual([]));
  },
);

test.concurrent('a snapshot or a log that the worker did not write is not believed', async () => {
  const space = await world.space();
  const app = await space.deploy('web', { replicas: 2 });
  await verdicts(space, 'cm/web', ['Good']);
  const [{ metadata }] = await snapshotsIn(space);
  await app.block();
  await app.edit('crash');
  await verdicts(space, 'cm/web', ['Good', 'Pending']);
  await space.delete('v1', 'ConfigMap', metadata.name);
  await space.apply({ ...configMap(metadata.name, { v: 'forged' }), immutable: true });
  await app.unblock();
  expect((await space.event('web', 'NotUndone')).message).toContain('no snapshot of a good revision');
  await expect(space.client.undo('cm/web')).rejects.toThrow('is not the snapshot that Rollkeeper made');

  const [good, failed] = (await space.history('web')).spec.revisionLog.revisions;
  const revisionLog = {
    revisions: [
      { ...good, number: 8 },
      { ...failed, number: 9 },
    ],
    undoDue: true,
  };
  await space.patch('autoapply.io/v1alpha1', 'ConfigHistory', 'configmap-web', { spec: { revisionLog } });
  await eventually(async () => expect(await space.client.revisions('cm/web')).toMatchObject([{ revision: 1 }]));
  expect([await dataOf(space, 'web'), await dataOf(space, metadata.name)]).toEqual([{ v: 'crash' }, { v: 'forged' }]);
});

test.concurrent('a quota with room for five snapshots is enough', async () => {
  const space = await world.space();
  const env = [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key: 'v' } } }];
  await space.deploy('web', { replicas: 1, container: { envFrom: [], env } });
  // Beside the source and kube-root-ca.crt.
  const spec = { hard: { 'count/configmaps': '7' } };
  await space.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'few' }, spec });
  await eventually(async () => expect((await space.get('v1', 'ResourceQuota', 'few')).status.used).toBeDefined());
  for (let edit = 1; edit <= 5; edit++) {
    await verdicts(space, 'cm/web', Array(edit).fill('Good'));
    await space.patch('v1', 'ConfigMap', 'web', { data: { unread: `${edit}` } });
  }
  await eventually(async () =>
    expect((await snapshotsIn(space)).map(({ data }) => data.unread)).not.toContain(undefined),
  );
});
