import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { chartDefaults, renderChart } from '../../../deploy/helm.js';
import { objectsIn } from '../../support/chart.js';
import { folderOf } from '../../support/files.js';
import { HELMS } from '../../support/post-rendered.js';
import { eventually } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { RELEASES } from '../../upgrade/release.js';
import { world } from './world.js';

const it = test.concurrent;
const CHART = 'deploy/chart';

function chartOf(release) {
  const folder = folderOf();
  execFileSync('tar', ['-x', '-C', folder], {
    input: execFileSync('git', ['archive', RELEASES[release], CHART, 'deploy/crds']),
  });
  return join(folder, CHART);
}

/** A release in a namespace of its own. The CRDs are those of the other tests. */
async function release(program) {
  const space = await world.space();
  const upgrade = async (chart, ...values) => {
    const flags = ['--install', '--reuse-values', '--skip-crds', '-n', space.name, `--set=${values.join()}`];
    const result = await world.tool(program, 'upgrade', space.name, chart, ...flags);
    expect(result).toMatchObject({ code: 0 });
    return result.stdout;
  };
  return {
    space,
    upgrade,
    claim: async () => (await space.get('v1', 'PersistentVolumeClaim', 'rollkeeper-temporal')).spec,
    args: async () => (await space.get('apps/v1', 'Deployment', 'rollkeeper')).spec.template.spec.containers[0].args,
  };
}

it('the chart holds no link, which Flux would drop, and deploy/crds still serves kubectl', async () => {
  const links = readdirSync(CHART, { recursive: true, withFileTypes: true }).filter((one) => one.isSymbolicLink());
  expect(links).toEqual([]);
  const { stdout } = await world.tool('kubectl', 'apply', '--dry-run=client', '-o=name', '-f', 'deploy/crds');
  expect(stdout.match(/\w+(?=\.autoapply\.io)/g).map((name) => `${name}.yaml`)).toEqual(readdirSync(`${CHART}/crds`));
});

it('defaults.json is a copy of values.yaml (if not: npm run manifest), and stands in for all that is missing', async () => {
  expect(readFileSync(`${CHART}/defaults.json`, 'utf8')).toBe(await chartDefaults());
  const { resources, temporal, userRoles } = JSON.parse(await chartDefaults());
  const kept = {
    resources,
    temporal: { bundled: { resources: temporal.bundled.resources } },
    userRoles: { policyReaders: userRoles.policyReaders },
  };
  const bare = folderOf();
  cpSync(CHART, bare, { recursive: true });
  writeFileSync(join(bare, 'values.yaml'), JSON.stringify(kept));
  const [filled, whole] = await Promise.all([bare, CHART].map((chart) => world.tool('helm', 'template', chart)));
  expect(filled).toEqual({ ...whole, code: 0 });
});

it('a value that is switched off or removed gets no default', async () => {
  const objects = objectsIn(await renderChart({ userRoles: { enabled: false }, resources: { limits: null } }));
  const named = (kind, name) => objects.find((one) => one.kind === kind && one.metadata.name === name);
  expect(named('ClusterRole', 'rollkeeper-view')).toBeUndefined();
  expect(Object.keys(named('Deployment', 'rollkeeper').spec.template.spec.containers[0].resources)).toEqual([
    'requests',
  ]);
});

it('the PodMonitor and the rules get the labels that Prometheus selects by', async () => {
  const labels = { release: 'kube-prometheus-stack' };
  const objects = objectsIn(await renderChart({ prometheusOperator: true, prometheusOperatorLabels: labels }));
  expect(objects.filter(({ apiVersion }) => apiVersion.startsWith('monitoring.'))).toMatchObject([
    { metadata: { labels } },
    { metadata: { labels } },
  ]);
});

it.each([...HELMS.map((helm) => ({ ...helm, from: '0.2.0' })), { ...HELMS[0], from: '0.1.0' }])(
  'Helm $version upgrades the chart of $from with --reuse-values, and with values for immutable fields',
  async ({ program, from }) => {
    const { space, upgrade, claim, args } = await release(program);
    const values = (role, storageClass, size) => [
      `manifestApply.enabled=true,manifestApply.clusterRole=${role}`,
      `temporal.bundled.storageClassName=${storageClass},temporal.bundled.storage=${size}`,
    ];
    await upgrade(chartOf(from), 'watchSecrets=true', ...values('view', 'first', '2Gi'));
    const notes = await upgrade(CHART, ...values('system:aggregate-to-edit', 'second', '3Gi'));
    expect(notes).toContain('keeps its size (2Gi) and its class (first)');
    expect(await claim()).toMatchObject({ storageClassName: 'first', resources: { requests: { storage: '2Gi' } } });
    expect(await args()).toEqual(expect.arrayContaining(['--watch-secrets', '--temporal-storage=2Gi']));

    await upgrade(CHART, ...values('edit', '', '1Gi'));
    const { items } = await space.get('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding');
    const bindings = items.filter(({ metadata }) => metadata.name.startsWith(`${space.name}-applies`));
    expect(bindings.map(({ roleRef }) => roleRef.name)).toEqual(['edit']);
    expect(await args()).toContain('--temporal-storage=1Gi');
  },
);

it('a claim that had no class is given one, and grows where that allows it', async () => {
  const { space, upgrade, claim } = await release('helm');
  await upgrade(CHART, 'temporal.bundled.storage=1.5Gi');
  await world.sandbox.apply(
    '',
    object('storage.k8s.io/v1', 'StorageClass', 'growing', {
      provisioner: 'example.com/disk',
      allowVolumeExpansion: true,
    }),
    object('v1', 'PersistentVolume', 'growing', {
      spec: {
        storageClassName: 'growing',
        capacity: { storage: '1.5Gi' },
        accessModes: ['ReadWriteOnce'],
        csi: { driver: 'disk.example.com', volumeHandle: '1' },
      },
    }),
  );
  expect(await upgrade(CHART, 'temporal.bundled.storageClassName=growing')).not.toContain('keeps its size');
  await eventually(async () =>
    expect((await space.get('v1', 'PersistentVolumeClaim', 'rollkeeper-temporal')).status.phase).toBe('Bound'),
  );
  await upgrade(CHART, 'temporal.bundled.storage=2G');
  expect(await claim()).toMatchObject({ storageClassName: 'growing', resources: { requests: { storage: '2G' } } });
});
