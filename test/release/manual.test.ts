/**
 * Types the commands of the manual's `console` blocks into a shell, and holds their output to what the page shows.
 * With `RENEW=1`, output that differs is written to the page instead.
 */
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { App } from '../support/app.js';
import { folderOf } from '../support/files.js';
import { clearPoliciesAfterEach, useWorld } from '../support/hooks.js';
import { examples, isShownAs, read, transcripts } from '../support/manual.js';
import { eventually, run, sleep } from '../support/process.js';

const world = useWorld({ flags: ['--manifest-apply', '--versioned-config'], values: { rollback: { enabled: true } } });
clearPoliciesAfterEach(world);

const BLOCKS = transcripts();
const played = new Set();
const config = (poolSize) => configMap('web', { poolSize });
/** The environments of a cluster's administrator, and of a member of the team, who has no way to Temporal. */
let admin, onCall;
let folder, shop, web;

beforeAll(async () => {
  const { env, cli } = world.sandbox;
  const kubeconfig = JSON.parse(readFileSync(env.KUBECONFIG, 'utf8'));
  Object.assign(kubeconfig.users[0].user, { as: 'on-call', 'as-groups': ['shop-team'] });
  const script = (...words) => `#!/bin/sh\nexec ${words.map((word) => `'${word}'`).join(' ')} "$@"\n`;
  const bin = folderOf({ kubeconfig, rollkeeper: script(...cli), kubectl: script(await programPath('kubectl')) });
  for (const name of ['rollkeeper', 'kubectl']) chmodSync(join(bin, name), 0o755);
  admin = { ...env, PATH: `${bin}:${env.PATH}` };
  onCall = { ...admin, KUBECONFIG: join(bin, 'kubeconfig'), TEMPORAL_ADDRESS: undefined };
});

/** Every story begins in a new namespace `shop`, with four pods of `web` on a pool size of 10. */
beforeEach(async () => {
  folder = folderOf({
    'manifests/config.yaml': config('10'),
    'manifests/web.yaml': workload('Deployment', 'web', { podAnnotations: { team: 'shop' } }),
    'last-good.yaml': config('10'),
    'new-config.yaml': config('20'),
  });
  await kubectl('delete namespace shop --ignore-not-found');
  shop = await world.space({}, 'shop');
  web = new App(shop, 'Deployment', 'web');
  await kubectl('create rolebinding shop-team -n shop --clusterrole=edit --group=shop-team');
  await kubectl('apply -f manifests/ -n shop');
  await Promise.all([web.settled(), shop.recorded('web')]);
  // The server's clock has seconds only, and a pod from the second of an edit is in doubt.
  await sleep(1000);
  web.mark();
});

const shell = (line, env) => run(['sh', '-c', `exec 2>&1; ${line}`], { env, cwd: folder });

async function kubectl(args) {
  expect(await shell(`kubectl ${args}`, admin)).toMatchObject({ code: 0 });
}

/** Plays a block under this heading: the first, or the one that is given. */
async function play(page, heading, { as = onCall, block = 0 } = {}) {
  const transcript = BLOCKS.filter((one) => one.page.endsWith(page) && one.heading === heading)[block];
  played.add(transcript);
  let code = 0;
  for (const [index, { command, output }] of transcript.steps.entries()) {
    const result = await shell(`(exit ${code}); ${command}`, as);
    const printed = result.stdout.trimEnd();
    if (process.env.RENEW && !isShownAs(printed, output)) renew(transcript, index, printed);
    else if (!isShownAs(printed, output)) expect(`$ ${command}\n${printed}`).toBe(`$ ${command}\n${output}`);
    ({ code } = result);
    if (transcript.steps[index + 1]?.command !== 'echo $?') expect([command, code]).toEqual([command, 0]);
  }
}

function renew({ page, heading, steps }, index, printed) {
  const textOf = () => steps.map(({ command, output }) => `$ ${command}\n${output && `${output}\n`}`).join('');
  const [text, before] = [read(page), textOf()];
  const at = text.indexOf(before, text.indexOf(`# ${heading}\n`));
  steps[index].output = printed;
  writeFileSync(page, text.slice(0, at) + textOf() + text.slice(at + before.length));
}

const commit = (poolSize) => writeFileSync(join(folder, 'manifests/config.yaml'), JSON.stringify(config(poolSize)));

function release(poolSize) {
  commit(poolSize);
  return kubectl('apply -f manifests/config.yaml -n shop --field-manager release-job');
}

/** Waits until the rollout gives this reason, in its record too. */
async function reaches(reason) {
  await web.reaches(reason);
  await eventually(async () => expect((await web.record()).status.reason).toBe(reason));
}

async function runs(poolSize) {
  await eventually(() => expect(web.values('poolSize')).toEqual(Array(4).fill(poolSize)));
  await reaches('Restarted');
}

/** The extra pod has crashed often enough for the message to say so. */
async function halts() {
  await reaches('CrashLoop');
  await eventually(async () => expect((await web.record()).status.message).toMatch(/BackOff/));
}

async function switchRollbackOn(mode) {
  await kubectl(`annotate namespace shop autoapply.io/rollback=${mode}`);
  await eventually(async () => expect((await shop.client.revisions('configmap/web'))[0].snapshot).toBeDefined());
}

const lastVerdictIs = (verdict) =>
  eventually(async () => expect((await shop.client.revisions('configmap/web')).at(-1).verdict).toBe(verdict));

async function block() {
  await web.block();
  await eventually(async () =>
    expect((await shop.get('policy/v1', 'PodDisruptionBudget', 'web')).status.currentHealthy).toBe(4),
  );
  await release('20');
  await reaches('DisruptionBudget');
}

test('a bad config at night is found and undone, and no old pod is lost', async () => {
  await switchRollbackOn('Manual');
  await release('crash');
  await halts();
  const survivors = web.serving.map(({ uid }) => uid);
  await play('bad-config.md', '1. Find the rollout');
  await play('bad-config.md', '2. See what changed');
  await play('bad-config.md', 'With rollback');
  await runs('10');
  expect([survivors.length, web.uids]).toEqual([4, expect.arrayContaining(survivors)]);
  await release('crash');
  await reaches('KnownBad');
});

test('a bad config that is still rolling is paused, undone and resumed', async () => {
  await switchRollbackOn('Manual');
  await kubectl('annotate deployment/web -n shop autoapply.io/min-ready=30m autoapply.io/strategy=evict');
  await release('errors');
  await eventually(() => expect(web.values('poolSize')).toEqual(['10', '10', '10', 'errors']));
  await play('bad-config.md', 'If it is still rolling');
  await reaches('PauseRequested');
  await kubectl('annotate deployment/web -n shop autoapply.io/min-ready-');
  await play('bad-config.md', 'If it is still rolling', { block: 1 });
  await runs('10');
  expect(web.removed).toHaveLength(2);
});

test('a bad config that has rolled out is undone by naming a revision', async () => {
  await switchRollbackOn('Manual');
  await release('errors');
  await runs('errors');
  await lastVerdictIs('Good');
  expect(await shop.client.undo('configmap/web')).toMatchObject({ keys: [] });
  await play('bad-config.md', 'If it has already finished');
  await runs('10');
});

test('a pipeline passes on a good config', async () => {
  await play('defaults.md', 'See what an edit would restart');
  commit('20');
  await play('pipelines.md', 'Wait after you apply');
  expect(web.values('poolSize')).toEqual(Array(4).fill('20'));
});

test('a pipeline fails on a bad config, which is put right without rollback', async () => {
  await release('crash');
  await halts();
  await play('pipelines.md', 'Read a failure');
  await play('bad-config.md', 'Without rollback');
  await runs('10');
  expect(web.removed).toHaveLength(1);
});

test('a bad edit undoes itself, and is held when it comes back', async () => {
  await switchRollbackOn('Auto');
  await release('crash');
  await shop.event('web', 'Undone');
  await runs('10');
  await lastVerdictIs('Good');
  await play('rollback.md', 'By itself');
  await play('rollback.md', 'By hand');
  await release('crash');
  await reaches('KnownBad');
  await play('rollback.md', 'GitOps');
});

test('a blocked rollout is explained, and let past its budget', async () => {
  await block();
  await play('reasons.md', 'Ask why a workload is not restarting');
  await play('steering.md', 'With kubectl alone');
  await play('steering.md', 'Pass one gate');
  await runs('20');
  await play('steering.md', 'Who changed what');
});

test('a team gets its rights', async () => {
  await kubectl('delete rolebinding shop-team -n shop');
  await play('security.md', 'Rights for a team', { as: admin });
  await block();
  await play('security.md', 'Rights for a team', { as: admin, block: 1 });
  await play('security.md', 'Rights for a team', { block: 2 });
  await reaches('PauseRequested');
});

test('a freeze holds a rollout until it is overridden', async () => {
  await play('steering.md', 'Freezes', { as: admin });
  await eventually(async () =>
    expect((await shop.client.previewRestart(web.target))[0].heldBecause).toContain('frozen'),
  );
  await release('20');
  await reaches('Frozen');
  await play('steering.md', 'Freezes', { block: 1 });
  await play('steering.md', 'Let an urgent rollout through');
  await runs('20');
  await play('steering.md', 'End a freeze early', { as: admin });
});

test('an edit goes through stages', async () => {
  const [cart, books] = await Promise.all(
    ['cart', 'books'].map(async (name) => (await world.space({}, name)).deploy('web', { data: { poolSize: '10' } })),
  );
  await kubectl('create rolebinding shop-team -n cart --clusterrole=edit --group=shop-team');
  await shop.apply(
    examples('yaml')
      .map((text) => parse(text))
      .find(({ metadata }) => metadata?.name === 'stages'),
  );
  await kubectl('label namespace shop tier=canary');
  await kubectl('label namespace cart books tier=prod');
  for (const name of ['books', 'cart', 'shop'])
    await kubectl(`apply -f new-config.yaml -n ${name} --field-manager release-job`);
  await Promise.all([reaches('Baking'), cart.reaches('AwaitingStage'), books.reaches('AwaitingStage')]);
  await eventually(async () =>
    expect(await shop.client.allNamespaces().status('cm/web')).toMatchObject([{ reason: 'Baking' }]),
  );
  await play('stages.md', '2. Deploy, and follow the change', { as: admin });
  await play('stages.md', '2. Deploy, and follow the change', { block: 1 });
  await kubectl('delete namespace cart books');
});

test('a pod shows its revision, and a bad edit is withdrawn', async () => {
  await kubectl('label namespace shop autoapply.io/versioned-config=true');
  await eventually(async () => expect((await shop.history('web')).spec.versions.bindings).not.toEqual([]));
  await kubectl('delete pods --all -n shop');
  await web.settled();
  await lastVerdictIs('Good');
  await play('rollback.md', 'What a new pod gets');
  await release('crash');
  await shop.event('web', 'Undone');
  await runs('10');
  await play('rollback.md', 'A bad edit is withdrawn');
});

test('a dry run of an apply names the pods, and setup what it installs', async () => {
  expect(await shell('rollkeeper apply -f manifests/ --name shop -n shop --wait', admin)).toMatchObject({ code: 0 });
  commit('20');
  await play('apply.md', 'Dry run', { as: admin });
  await play('operations.md', '2. Upgrade the CRDs', { as: admin });
});

test('a workload whose sidecar reloads its config is left alone', async () => {
  const [name, source] = ['blackbox-exporter', 'blackbox-exporter-configuration'];
  const volumeMounts = [{ name: 'config', mountPath: '/etc/config' }];
  const pod = {
    volumes: [{ name: 'config', configMap: { name: source } }],
    containers: [
      { name, image: 'app:1', volumeMounts },
      { name: 'module-configmap-reloader', image: 'configmap-reload:1', volumeMounts },
    ],
  };
  await (await world.space({}, 'monitoring')).deploy(name, { replicas: 1, config: source, pod });
  writeFileSync(join(folder, 'modules.yaml'), JSON.stringify(configMap(source, { v: '2' })));
  await play('neighbours.md', "Other people's software", { as: admin });
});

test('the workloads of Reloader and Wave are listed', async () => {
  const annotations = { 'reloader.stakater.com/auto': 'true' };
  await (await world.space({}, 'kube-system')).deploy('logs', { kind: 'DaemonSet', annotations, baseline: false });
  await kubectl('annotate deployment/web -n shop wave.pusher.com/update-on-config-change=true');
  await play('neighbours.md', 'What becomes of each workload', { as: admin });
});

test('a dry run of the worker restarts nothing, and the next worker catches up', async () => {
  await world.worker.daemon.stop();
  await world.startWorker(['--dry-run']);
  await release('20');
  await shop.event('web', 'WouldRestart');
  await play('defaults.md', 'Try it with a dry run');
  await world.worker.daemon.stop();
  expect(web.removed).toEqual([]);
  await world.startWorker();
  await runs('20');
});

test('every console block has been played', () => {
  // The annotator's block needs no cluster.
  expect(BLOCKS.filter((one) => !played.has(one) && one.page !== 'docs/annotator.md')).toEqual([]);
});
