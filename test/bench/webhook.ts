import { expect } from 'expect';
import { configMap, podTemplate, workload } from '../../deploy/sandbox/objects.js';
import { pathOf, PODS } from '../../kube/resources.js';
import { eventually, sleep } from '../support/process.js';
import { World } from '../support/world.js';
import { memoryOf, repeat, report, spread } from './measure.js';

const [RATE, SECONDS] = [100, 20];
const VERSIONED = { labels: { 'autoapply.io/versioned-config': 'true' } };
/** The edit waits, and so the template stays behind it. */
const WAITING = { 'autoapply.io/debounce': '1h' };

const percentile = (times, share) => times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];

/** Asks for pods as their ReplicaSet would. They are dry runs, since storing and running so many takes both cores. */
async function createPods({ space, pods: [{ raw }] }, seconds = SECONDS) {
  const { labels, ownerReferences } = raw.metadata;
  const body = { metadata: { generateName: 'web-', labels, ownerReferences }, spec: podTemplate('web').spec };
  const request = { method: 'POST', path: pathOf(PODS, space.name), query: { dryRun: 'All' }, body };
  const began = performance.now();
  const create = async (_, n) => {
    await sleep(began + (n * 1000) / RATE - performance.now());
    const sent = performance.now();
    const { spec } = await space.api.transport.json(request);
    return { time: performance.now() - sent, read: spec.containers[0].envFrom[0].configMapRef.name };
  };
  const results = await Promise.all(Array.from({ length: RATE * seconds }, create));
  return { times: results.map(({ time }) => time), reads: new Set(results.map(({ read }) => read)) };
}

async function withWebhook(use) {
  const world = new World();
  try {
    await world.start({ hurried: false, flags: ['--versioned-config'] });
    return await use(world);
  } finally {
    await world.stop();
  }
}

async function timeReviews(world) {
  const deploy = async (metadata) => (await world.space(metadata)).deploy('web', { annotations: WAITING });
  const [plain, steady, behind] = [await deploy({}), await deploy(VERSIONED), await deploy(VERSIONED)];
  await behind.edit('2');
  await behind.reaches('Debouncing');
  await createPods(behind, 10);
  const results = {};
  for (const [name, app] of Object.entries({ plain, steady, behind })) {
    const { times, reads } = await createPods(app);
    expect([...reads]).toEqual([app.pods[0].raw.spec.containers[0].envFrom[0].configMapRef.name]);
    results[name] = times;
  }
  return results;
}

/** The worker's peak with 100 Deployments, each with a ConfigMap of this size, its snapshot and a pod on that. */
async function peakWith(world, bytes) {
  const space = await world.space(VERSIONED);
  for (let n = 0; n < 100; n++) {
    await space.apply(
      configMap(`app-${n}`, { v: `${n}`.padEnd(bytes, '.') }),
      workload('Deployment', `app-${n}`, { replicas: 1 }),
    );
    await sleep(200);
  }
  const versioned = () =>
    world.sandbox.kubelet.pods
      .list(space.name)
      .filter(({ raw, serving }) => serving && raw.metadata.annotations?.['autoapply.io/revisions']);
  await eventually(() => expect(versioned()).toHaveLength(100));
  return memoryOf(world.worker.daemon, 'VmHWM');
}

export async function webhook({ runs }) {
  const results = await repeat(runs, () => withWebhook(timeReviews));
  const labels = { plain: 'no webhook', steady: 'no edit under way', behind: 'an edit that waits' };
  for (const [name, label] of Object.entries(labels))
    for (const share of [0.5, 0.99])
      report(
        `${label}: percentile ${share * 100}`,
        spread(
          results.map((one) => percentile(one[name], share)),
          'ms',
        ),
      );
  for (const [label, bytes] of [
    ['0.1 MB', 1000],
    ['100 MB', 1_000_000],
  ])
    report(
      `peak RSS with ${label} of config`,
      spread(await repeat(runs, () => withWebhook((world) => peakWith(world, bytes))), 'MiB'),
    );
}
