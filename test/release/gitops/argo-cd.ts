import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { freePort } from '../../../worker/dev-server/daemon.js';
import { folderOf } from '../../support/files.js';
import { describeUnless, notIsolated, notOnPath } from '../../support/peers.js';
import { eventually, run, sleep } from '../../support/process.js';
import { verdicts } from '../../support/revisions.js';
import { yamlOf } from '../../support/sets.js';
import {
  AUTO,
  defineKind,
  manifests,
  mergeShipped,
  plannedApp,
  servesOn,
  startPeer,
  VERSIONED,
  watchVersions,
  world,
} from './world.js';

const API = 'argoproj.io/v1alpha1';
const EARLIER_WAVE = { annotations: { 'argocd.argoproj.io/sync-wave': '-1' } };
const obstacle = notOnPath('argocd', 'redis-server') ?? notIsolated('test:gitops');

let argocd, seen;

async function startArgoCd() {
  seen = await watchVersions(await defineKind(API, 'Application', 'applications'));
  await defineKind(API, 'AppProject', 'appprojects');
  argocd = await world.space({}, 'argocd');
  const metadata = (name) => ({ name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  const anything = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  await argocd.apply(
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata('argocd-cm') },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: metadata('argocd-secret'),
      stringData: { 'server.secretkey': 'none' },
    },
    { apiVersion: API, kind: 'AppProject', metadata: { name: 'default' }, spec: anything },
  );
  await mergeShipped('argocd-cm.yaml', 'configmap', 'argocd-cm', '-n', 'argocd');

  const [redis, repos] = [await freePort(), await freePort()];
  const { folder } = world.sandbox;
  const cache = startPeer('redis', 'redis-server', ['--bind', '127.0.0.1', '--port', `${redis}`, '--save', '']);
  const start = async (name, ...args) => {
    const metrics = await freePort();
    const daemon = startPeer(name, 'argocd', [...args, `--redis=127.0.0.1:${redis}`, `--metrics-port=${metrics}`], {
      PATH: `${dirname(await programPath('helm'))}:${process.env.PATH}`,
      ARGOCD_BINARY_NAME: name,
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_ASK_PASS_SOCK: join(folder, 'ask-pass.sock'),
      ARGOCD_PLUGINSOCKFILEPATH: join(folder, 'home'),
    });
    await daemon.ready(() => fetch(`http://127.0.0.1:${metrics}/metrics`));
  };
  await start('argocd-repo-server', '--address=127.0.0.1', `--port=${repos}`, '--metrics-address=127.0.0.1');
  await start(
    'argocd-application-controller',
    '-n=argocd',
    `--repo-server=127.0.0.1:${repos}`,
    '--persist-resource-health',
  );
  expect(cache.isRunning).toBe(true);
}

/** An Application with self-heal on, and the git repository that it follows. */
class Application {
  folder = folderOf();

  constructor(name, { source = {}, syncOptions = [] } = {}) {
    this.name = name;
    this.spec = {
      project: 'default',
      source: { repoURL: `file://${this.folder}`, path: '.', targetRevision: 'main', ...source },
      destination: { server: 'https://kubernetes.default.svc', namespace: name },
      syncPolicy: { automated: { selfHeal: true, prune: true }, syncOptions },
    };
  }

  async git(...args) {
    const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
    const { code, stdout, stderr } = await run(['git', ...identity, ...args], { cwd: this.folder });
    if (code !== 0) throw new Error(stderr);
    return stdout.trim();
  }

  /** Commits the folder, with these objects in it, and tells Argo CD as a git host's webhook would. */
  async push(objects) {
    if (objects) writeFileSync(join(this.folder, 'app.yaml'), yamlOf(objects));
    for (const args of [
      ['init', '-b', 'main'],
      ['add', '.'],
      ['commit', '-m', 'Deploy'],
    ])
      await this.git(...args);
    this.revision = await this.git('rev-parse', 'HEAD');
    const metadata = { name: this.name, annotations: { 'argocd.argoproj.io/refresh': 'normal' } };
    await argocd.apply({ apiVersion: API, kind: 'Application', metadata, spec: this.spec });
  }

  /** The versions of the Application that tell of the last commit. */
  get versions() {
    return seen.of('argocd', this.name).filter(({ status }) => status?.sync?.revision === this.revision);
  }

  /** Returns the health of its ConfigMap. */
  reaches(health, { message = '', sync = 'Synced', operation = 'Succeeded' } = {}) {
    return eventually(() => {
      const { status } = this.versions.at(-1) ?? {};
      const source = status?.resources?.find(({ kind }) => kind === 'ConfigMap')?.health;
      const shown = [status?.sync.status, status?.health.status, status?.operationState?.phase, source?.message ?? ''];
      if (shown.slice(0, 3).join() !== [sync, health, operation].join()) throw new Error(JSON.stringify(status));
      expect(shown[3]).toMatch(message);
      return source;
    });
  }

  /** What the pods had read, each time that the last commit was called Synced and Healthy. */
  get successes() {
    return this.versions
      .filter(({ status }) => status.sync.status === 'Synced' && status.health.status === 'Healthy')
      .map((one) => seen.podsAt(one, this.name));
  }

  async runs(data) {
    await this.reaches('Healthy', { message: /running and healthy/ });
    expect(this.successes).toEqual(this.successes.map(() => [data, data]));
  }
}

async function deploy({ namespace, syncOptions, ...options } = {}) {
  const app = await plannedApp(namespace);
  const application = new Application(app.space.name, { syncOptions });
  await application.push(manifests({ v: '1', old: 'x' }, options));
  await application.reaches('Healthy', { message: /running and healthy|Nothing needs/ });
  await servesOn(app, ['1', '1']);
  return { app, application };
}

/** Of all the pods that ever read this value. */
function imagesOn(app, value) {
  const readers = [...app.seen.values()].filter(
    ({ uid }) => world.sandbox.kubelet.configs.get(uid)?.['web/v'] === value,
  );
  return readers.map(({ raw }) => raw.spec.containers[0].image);
}

describeUnless(obstacle, 'Argo CD', () => {
  beforeAll(startArgoCd);

  test.concurrent.each(['ServerSideApply=false', 'ServerSideApply=true', 'Replace=true'])(
    'with %s, an app is Healthy only once an edit runs, and Degraded if it crashes',
    async (option) => {
      const { application } = await deploy({ syncOptions: [option] });
      // After a replace, Argo CD has no record by which to see that a key has gone from git.
      const first = option === 'Replace=true' ? { v: '0' } : { v: '1' };
      await application.push(manifests(first));
      await application.runs(first);

      await application.push(manifests({ v: 'crash' }));
      await application.reaches('Degraded', {
        message: /Cause: configmap\/web \(key v\), written by argocd/,
      });
      expect(application.successes).toEqual([]);

      await application.push(manifests({ v: '2' }));
      await application.runs({ v: '2' });
    },
  );

  test.concurrent('a sync in waves goes on to the new image, and the old one never reads the edit', async () => {
    const { app, application } = await deploy({ source: EARLIER_WAVE });
    await application.push(manifests({ v: '2' }, { source: EARLIER_WAVE, container: { image: 'app:2' } }));
    await application.runs({ v: '2' });
    expect(imagesOn(app, '2')).toEqual(['app:2', 'app:2']);

    await application.push(manifests({ v: 'crash' }, { source: EARLIER_WAVE, container: { image: 'app:2' } }));
    await application.reaches('Degraded', { message: /CrashLoop/ });
  });

  test.concurrent('self-heal leaves a raised minReadySeconds alone', async () => {
    const hashed = (v) => ({ spec: { minReadySeconds: 1 }, podAnnotations: { 'checksum/config': v } });
    const { app, application } = await deploy(hashed('1'));
    await application.push(manifests({ v: 'crash' }, hashed('crash')));
    await eventually(async () => expect((await app.live()).spec.minReadySeconds).toBeGreaterThan(60));
    await application.reaches('Degraded', { message: /CrashLoop/ });
    expect([application.successes, app.serving.length]).toEqual([[], 2]);
    await application.push(manifests({ v: '2' }, hashed('2')));
    await application.runs({ v: '2' });
  });

  test.concurrent('self-heal puts an undone edit back, and the app stays Degraded until git is mended', async () => {
    const { app, application } = await deploy({ namespace: AUTO });
    await verdicts(app.space, 'cm/web', ['Good']);
    await application.push(manifests({ v: 'crash' }));
    await application.reaches('Degraded', { message: /KnownBad/ });
    expect(application.successes).toEqual([]);
    await application.push(manifests({ v: '2' }));
    await application.runs({ v: '2' });
  });

  test.concurrent('with versioned config a bad edit stays withdrawn, and new pods come up good', async () => {
    const { app, application } = await deploy({ namespace: VERSIONED });
    const { space } = app;
    await verdicts(space, 'cm/web', ['Good']);
    await application.push(manifests({ v: 'crash' }));
    await application.reaches('Degraded', { message: /^Withdrew revision 2/ });
    await app.runs('1');

    await space.delete('v1', 'Pod', app.pods[0].name);
    await application.push(manifests({ v: 'crash' }, { replicas: 4 }));
    await servesOn(app, [...'1111']);
    await application.reaches('Degraded', { message: /^Withdrew revision 2/ });
    expect([application.successes, (await space.history('web')).spec.versions.withdrawal.revision]).toEqual([[], 2]);

    await application.push(manifests({ v: '2' }));
    await application.runs({ v: '2' });
  });

  test('a sync in waves waits for a worker that is down, and then goes on to the new image', async () => {
    const { app, application } = await deploy({ source: EARLIER_WAVE });
    await world.killWorker();
    await application.push(manifests({ v: '2' }, { source: EARLIER_WAVE, container: { image: 'app:2' } }));
    await application.reaches('Progressing', { sync: 'OutOfSync', operation: 'Running', message: /no worker runs/ });
    // For longer than a restart is held after the last step of a deploy.
    await sleep(16_000);
    await world.startWorker();
    await application.runs({ v: '2' });
    expect(imagesOn(app, '2')).toEqual(['app:2', 'app:2']);
  });

  // Last, since it takes over the CRDs. The pretend pods of that installation run no worker.
  test('our own chart installs and upgrades', async () => {
    const { name } = await world.space();
    const application = new Application(name, { source: { path: 'chart', helm: { valueFiles: ['../values.yaml'] } } });
    mkdirSync(join(application.folder, 'chart'));
    cpSync('deploy/chart', join(application.folder, 'chart'), { recursive: true });
    const install = async (values) => {
      writeFileSync(join(application.folder, 'values.yaml'), JSON.stringify(values));
      await application.push();
      await application.reaches('Healthy');
      const path = `/apis/apps/v1/namespaces/${name}/deployments/rollkeeper`;
      return (await world.sandbox.api.transport.json({ method: 'GET', path })).spec.template.spec.containers[0].args;
    };
    const temporal = { address: 'temporal.example.com:7233' };
    expect(await install({ temporal })).not.toContain('--report-health');
    const more = { temporal, reportHealth: { enabled: true }, rollback: { enabled: true }, watchSecrets: true };
    expect(await install(more)).toContain('--report-health');
  });
});
