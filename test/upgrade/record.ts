/** `npm run record`: writes what this version leaves behind to test/fixtures/releases/, for later versions to open. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { create } from 'tar';
import { CERTIFICATE_SECRET } from '../../worker/admission/certificate-secret.js';
import { claimId } from '../../workflows/contract.js';
import { defineKarpenterKinds, standInForKarpenter } from '../support/karpenter.js';
import { World } from '../support/world.js';
import { leaveStagesHalted, leaveWorkUnfinished, SCENES } from './scenes.js';

const folder = join('test/fixtures/releases', JSON.parse(readFileSync('package.json', 'utf8')).version);
if (existsSync(folder)) throw new Error(`${folder} is recorded already. Raise the version in package.json first.`);
mkdirSync(join(folder, 'histories'), { recursive: true });

const [world, stopping] = [new World(), new AbortController()];

async function keepHistory(name, id) {
  const text = historyToJSON(await world.temporal.workflow.getHandle(id).fetchHistory());
  const anonymous = JSON.stringify(JSON.parse(text))
    .replaceAll(`@${hostname()}`, '@worker')
    .replaceAll(process.cwd(), '');
  writeFileSync(join(folder, 'histories', `${name}.json`), `{"id":${JSON.stringify(id)},"history":${anonymous}}\n`);
}

/** Waits until a rollout gives this reason, and keeps its history up to there. */
async function keep(rollout, reason, name = rollout.id.split(':')[0]) {
  await rollout.reaches(reason);
  await keepHistory(`${name}-${reason}`, rollout.id);
}

/** Keeps the latest workflow of a type that has no status. */
async function keepLatest(type) {
  for await (const { workflowId } of world.temporal.workflow.list({ query: `WorkflowType = '${type}'` }))
    return keepHistory(type, workflowId);
}

async function keepStoredState() {
  const kinds = 'autoapplyconfigs,confighistories,restartrecords,stagedchanges,secrets,configmaps';
  const { items } = JSON.parse((await world.tool('kubectl', 'get', kinds, '-A', '-o', 'json')).stdout);
  const ours = items
    .filter(({ metadata }) => !metadata.name.startsWith('kube-') && !metadata.namespace?.startsWith('kube-'))
    .filter(({ metadata }) => !metadata.deletionTimestamp && metadata.name !== CERTIFICATE_SECRET)
    .map(({ metadata: { name, namespace, labels, annotations }, ...rest }) => ({
      ...rest,
      metadata: { name, namespace, labels, annotations },
    }));
  writeFileSync(join(folder, 'objects.json'), `${JSON.stringify(ours, undefined, 2)}\n`);
  // The database is opened beside another cluster.
  await world.temporal.workflow.getHandle(claimId('default')).terminate();
  await world.sandbox.temporalDaemon.stop();
  const files = ['temporal.db', 'temporal.db-wal'].filter((name) => existsSync(join(world.sandbox.folder, name)));
  await create(
    { file: join(folder, 'temporal.tgz'), cwd: world.sandbox.folder, gzip: { level: 9 }, portable: true },
    files,
  );
  await world.sandbox.startTemporal();
}

try {
  const flags = ['--manifest-apply', '--node-refresh', '--aws-poll-interval=1s', '--versioned-config'];
  await world.start({ flags, values: { rollback: { enabled: true } } });
  await leaveWorkUnfinished(await world.space({}, 'shop'));
  await leaveStagesHalted(world);
  await world.worker.daemon.stop();
  await keepStoredState();
  await defineKarpenterKinds(world.sandbox);
  await standInForKarpenter(world.sandbox, stopping.signal);
  await world.startWorker();
  for (const scene of SCENES) await scene(await world.space(), keep, keepLatest);
} finally {
  stopping.abort();
  await world.stop();
}
