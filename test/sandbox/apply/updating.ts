import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { compare } from '../../support/differential/compare.js';
import { EDITS } from '../../support/differential/edits.js';
import { ManifestSet, object, yamlOf } from '../../support/sets.js';
import { world } from './world.js';

/** One of each way in which server-side apply alone falls short. `npm run test:release` has all the edits. */
const SAMPLE = ['key', 'env entry', 'port repeated', 'volume source', 'Recreate from the default', 'budget'];

test.concurrent('edits of objects that kubectl made end as they do with kubectl', async () => {
  const edits = EDITS.filter(({ title }) => SAMPLE.includes(title));
  expect(await compare(world, 'kubectl apply', edits, { adopt: true })).toEqual({
    edits: SAMPLE.length,
    accepted: SAMPLE.length,
    faults: [],
    strays: [],
  });
});

test.concurrent(
  'a manifest that drops replicas keeps the live count, before and after an autoscaler acts',
  async () => {
    const set = new ManifestSet(await world.space());
    const web = (replicas, image) =>
      workload('Deployment', 'web', { container: { image }, spec: { replicas, paused: true } });
    const countAfter = async (manifest) => {
      expect((await set.apply([manifest])).reason).toBe('Applied');
      return (await set.live(manifest)).spec.replicas;
    };
    expect([await countAfter(web(6, 'app:1')), await countAfter(web(undefined, 'app:2'))]).toEqual([6, 6]);
    await set.space.patch('apps/v1', 'Deployment', 'web', { spec: { replicas: 9 } });
    expect(await countAfter(web(undefined, 'app:3'))).toBe(9);
    await set.space.patch('apps/v1', 'Deployment', 'web', { spec: { replicas: 7 } });
    expect(await countAfter(web(null, 'app:4'))).toBe(7);
  },
);

test.concurrent('a dry run says who would do without an optional source that it prunes', async () => {
  const set = new ManifestSet(await world.space());
  const reader = (name, config) =>
    workload('Deployment', name, {
      replicas: 0,
      container: { envFrom: [{ configMapRef: { name: config, optional: true } }] },
    });
  const apply = (objects, ...flags) =>
    world.cli(['apply', '-f', '-', '--name', set.name, '-n', set.name, ...flags], { input: yamlOf(objects) });
  const sources = ['extras', 'spare'].map((name) => configMap(name, { v: '1' }));
  expect(await apply([...sources, reader('stays', 'extras'), reader('goes', 'spare')])).toMatchObject({ code: 0 });
  const { stderr } = await apply([reader('stays', 'extras')], '--prune', '--dry-run');
  expect(stderr.split('\n').filter((line) => line.startsWith('warning'))).toEqual([
    `warning: configmap/extras in ${set.name} would be pruned, and is optional for deployment/stays.`,
  ]);
});

test.concurrent('--wait fails when its caller may not see the restarts through', async () => {
  const set = new ManifestSet(await world.space());
  await set.space.deploy('web', { replicas: 1 });
  const rbac = 'rbac.authorization.k8s.io';
  const name = `${set.name}-pipeline`;
  const rules = [
    { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['*'] },
    { apiGroups: ['autoapply.io'], resources: ['*'], verbs: ['get', 'list'] },
  ];
  await set.space.apply(
    object('v1', 'ServiceAccount', 'pipeline'),
    object(`${rbac}/v1`, 'ClusterRole', name, { rules }),
    object(`${rbac}/v1`, 'ClusterRoleBinding', name, {
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name: 'pipeline', namespace: set.name }],
    }),
  );
  const path = `/api/v1/namespaces/${set.name}/serviceaccounts/pipeline/token`;
  const { status } = await set.space.api.transport.json({ method: 'POST', path, body: {} });
  const env = { KUBECONFIG: await world.sandbox.controlPlane.writeKubeconfig(name, status.token) };
  const input = yamlOf([configMap('web', { v: '2' })]);
  expect(
    await world.cli(['apply', '-f', '-', '--name', set.name, '-n', set.name, '--wait'], { env, input }),
  ).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('configured'),
    stderr: expect.stringMatching(/error: .*cannot list resource/),
  });
});

test.concurrent('a dry run names the pods that new config or a new template would restart', async () => {
  const space = await world.space();
  const [reader, upgraded] = await space.deployAll([
    { name: 'reader', replicas: 1 },
    { name: 'upgraded', replicas: 1 },
  ]);
  const input = yamlOf([
    configMap('shared', { v: '2' }),
    workload('Deployment', 'upgraded', { replicas: 1, config: 'shared', container: { image: 'app:2' } }),
  ]);
  const { stdout } = await world.cli(['apply', '-f', '-', '--name', space.name, '-n', space.name, '--dry-run'], {
    input,
  });
  expect(stdout.replace(/ +/g, ' ').split('\n\n').slice(1)).toEqual([
    expect.stringContaining(
      `deployment/upgraded: spec.template.spec.containers[0].image\n Pods ${upgraded.pods[0].name}`,
    ),
    expect.stringContaining(`Because of configmap/shared: v\n Pods ${reader.pods[0].name}`),
  ]);
  expect((await space.get('v1', 'ConfigMap', 'shared')).data).toEqual({ v: '1' });
});
