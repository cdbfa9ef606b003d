import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { renderChart } from '../../deploy/helm.js';
import { budget } from '../../deploy/sandbox/objects.js';
import { freePort } from '../../worker/dev-server/daemon.js';
import { issue } from '../support/certificates.js';
import { objectsIn, SYSTEM } from '../support/chart.js';
import { eventually } from '../support/process.js';
import { useWorld } from '../support/hooks.js';

const world = useWorld({ worker: false, install: false });
const WORKER = ['worker', '--health-probe-bind-address', '0', '--metrics-bind-address', '0'];

async function failsWith(code, pattern, args, env = {}) {
  const result = await world.cli(args, { env });
  expect(result).toEqual({ code, stdout: '', stderr: expect.stringMatching(pattern) });
  expect(result.stderr.replace('(add --help for usage)', '').trim()).not.toContain('\n');
}

test('a missing CRD is named, and setup installs it however often it runs', async () => {
  await Promise.all(
    [WORKER, ['explain', 'deploy/web']].map((args) => failsWith(1, /CRD is not installed.*rollkeeper setup/, args)),
  );
  for (const attempt of [1, 2]) expect([attempt, (await world.cli(['setup'])).code]).toEqual([attempt, 0]);
});

test("setup installs the chart's roles for people", async () => {
  const charted = objectsIn(await renderChart({})).filter(
    ({ kind, metadata }) => kind.endsWith('Role') && /-(view|edit|info)$/.test(metadata.name),
  );
  expect(charted).toHaveLength(3);
  for (const { kind, metadata, rules } of charted) {
    const { stdout } = await world.tool(
      'kubectl',
      'get',
      kind,
      metadata.name.replace('-', ':'),
      '-n',
      SYSTEM,
      '-o',
      'json',
    );
    expect(JSON.parse(stdout)).toMatchObject({ rules, metadata: metadata.labels ? { labels: metadata.labels } : {} });
  }
});

describe('one clear message', () => {
  test.concurrent.each([
    ['a wrong name', 1, /no deployment\/nope in namespace default/, ['restart', 'deploy/nope']],
    ['a rollout that never was', 1, /no rollout of deploy\/nope/, ['status', 'deploy/nope']],
    ['a wrong kind', 2, /no kind "deploymnet"/, ['restart', 'deploymnet/web']],
    ['a name without a kind', 2, /KIND\/NAME/, ['cancel', 'web']],
    ['a duration without a unit', 2, /--debounce.*not a duration/, [...WORKER, '--debounce', '3']],
    ['a wrong context', 1, /no usable context "prod".*sandbox/, ['setup', '--context', 'prod']],
    ['no kubeconfig', 1, /No kubeconfig/, ['setup'], { KUBECONFIG: '' }],
    [
      'a wrong Temporal namespace',
      1,
      /no namespace "nope"|Namespace nope is not found/,
      ['list'],
      { TEMPORAL_NAMESPACE: 'nope' },
    ],
    ['no embedded Temporal', 1, /No worker is running/, ['refresh-nodes', 'asg/pool'], { TEMPORAL_ADDRESS: '' }],
  ])('for %s', (_, code, pattern, args, env = {}) => failsWith(code, pattern, args, env));

  test.concurrent('for an unreachable Temporal or cluster', async () => {
    const port = await freePort();
    const KUBECONFIG = await world.sandbox.controlPlane.writeKubeconfig('nowhere', 'none', port);
    await failsWith(1, /Cannot reach Temporal at 127.0.0.1/, ['list'], { TEMPORAL_ADDRESS: `127.0.0.1:${port}` });
    for (const args of [WORKER, ['setup']])
      await failsWith(1, /cannot reach the cluster at https:\/\/127.0.0.1/, args, { KUBECONFIG });
  });

  test.concurrent('for settings of Temporal that waiting cannot mend', async () => {
    const [one, other] = [await issue(), await issue()];
    const half = { TEMPORAL_TLS_CLIENT_CERT_DATA: one.cert };
    const nowhere = join(world.sandbox.folder, 'nowhere');
    for (const [pattern, env] of [
      [/Cannot read TEMPORAL_TLS_CLIENT_KEY_PATH: ENOENT/, { ...half, TEMPORAL_TLS_CLIENT_KEY_PATH: nowhere }],
      [/needs both a client certificate and its key/, half],
      [/cannot work: .*mismatch/i, { ...half, TEMPORAL_TLS_CLIENT_KEY_DATA: other.key }],
      [/cannot work: .*must be PEM/, { TEMPORAL_TLS_SERVER_CA_CERT_DATA: 'not a certificate' }],
      [/cannot work: .*HOST:PORT/, { TEMPORAL_ADDRESS: 'http://127.0.0.1:1' }],
    ])
      await failsWith(1, pattern, WORKER, env);
  });

  test.concurrent('for missing rights', async () => {
    const { stdout: token } = await world.tool('kubectl', 'create', 'token', 'default');
    const KUBECONFIG = await world.sandbox.controlPlane.writeKubeconfig('nobody', token.trim());
    await failsWith(1, /forbidden to get\/list\/watch autoapplyconfigs/, WORKER, { KUBECONFIG });
    await failsWith(1, /you need the role edit in default/, ['restart', 'deploy/web'], { KUBECONFIG });
  });

  test.concurrent('for no worker', async () => {
    const space = await world.space();
    await space.deploy('web', { baseline: false });
    await failsWith(1, /No worker is running for cluster "default"/, ['restart', 'deploy/web', '-n', space.name]);
  });
});

test('with no address the worker embeds Temporal, which the CLI finds and which keeps its state', async () => {
  const env = { TEMPORAL_ADDRESS: '' };
  const note = () =>
    JSON.parse(readFileSync(join(world.sandbox.env.XDG_DATA_HOME, 'rollkeeper', 'temporal.json'), 'utf8'));
  const space = await world.space();
  const status = () => world.cli(['status', 'deploy/web', '-n', space.name], { env });
  try {
    await world.startWorker([], { env });
    const app = await space.deploy('web');
    await space.apply(budget('web', { minAvailable: 4 }));
    await app.edit('2');
    await eventually(async () => expect((await status()).stdout).toContain('Blocked'));
    expect((await fetch(`http://127.0.0.1:${note().uiPort}`)).ok).toBe(true);
    const retention = async () => {
      const address = `127.0.0.1:${note().port}`;
      const { stdout } = await world.tool(
        'temporal',
        'operator',
        'namespace',
        'describe',
        '-n',
        'default',
        '--address',
        address,
        '-o',
        'json',
      );
      return JSON.parse(stdout).config.workflowExecutionRetentionTtl;
    };
    await eventually(async () => expect(await retention()).toBe(`${30 * 86_400}s`));

    // A killed worker leaves its server behind. The next one takes it over, and stops it in the end.
    const { pid } = note();
    await world.killWorker();
    const [unanswered, stored] = await Promise.all([
      status(),
      world.cli(['pause', 'deploy/web', '-n', space.name], { env }),
    ]);
    expect([unanswered.stderr, stored.stderr]).toEqual([
      expect.stringContaining('No worker is running'),
      expect.stringContaining('pause is stored'),
    ]);
    await world.startWorker([], { env });
    expect(note().pid).toBe(pid);
    await world.worker.daemon.stop();
    expect(world.worker.daemon.exitCode).toBe(0);
    await eventually(() => expect(fetch(`http://127.0.0.1:${note().uiPort}`)).rejects.toThrow());

    await world.startWorker(['--temporal-retention', '7d'], { env });
    await eventually(async () => expect((await status()).stdout).toContain('Paused'));
    await eventually(async () => expect(await retention()).toBe(`${7 * 86_400}s`));
  } finally {
    // Only a worker that is stopped in good order stops the server.
    await world.worker.daemon.stop();
    if (world.worker.daemon.exitCode !== 0) process.kill(note().pid);
  }
});
