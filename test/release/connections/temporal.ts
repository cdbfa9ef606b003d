import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { issue } from '../../support/certificates.js';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { TemporalFront } from '../../support/temporal-front.js';
import { world } from './world.js';

const get = async (url) => (await fetch(url)).text();
const logOf = ({ daemon }) => readFileSync(daemon.logFile, 'utf8');
const isReady = (worker) => eventually(async () => expect(await get(`${worker.probes}/readyz`)).toBe('ok\n'));

const inline = ({ address }, { ca, cert, key, token = '' }) => ({
  TEMPORAL_ADDRESS: address,
  TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
  TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca,
  TEMPORAL_TLS_CLIENT_CERT_DATA: cert,
  TEMPORAL_TLS_CLIENT_KEY_DATA: key,
  TEMPORAL_API_KEY: token,
});

/** The cause shows in readiness, in the log and in a metric, and the process stays healthy. */
async function waits(worker, cause) {
  const pattern = new RegExp(`waiting for Temporal at 127.0.0.1:\\d+: .*${cause}`, 'i');
  await eventually(async () => {
    const reply = await fetch(`${worker.probes}/readyz`);
    expect([reply.status, await reply.text()]).toEqual([503, expect.stringMatching(pattern)]);
  });
  expect(logOf(worker)).toMatch(pattern);
  expect(await get(`${worker.probes}/healthz`)).toBe('ok\n');
  expect(await get(`${worker.metrics}/metrics`)).toContain('rollkeeper_temporal_up 0');
}

test('a worker waits for a Temporal that is away, silent or without its namespace, and says which', async () => {
  const front = await TemporalFront.create(world.sandbox);
  const env = { TEMPORAL_ADDRESS: front.address, TEMPORAL_NAMESPACE: 'later' };
  const worker = await world.startWorker(['--cluster', 'later'], { env, detach: true });
  try {
    await waits(worker, 'connection refused');
    front.meddle = () => 'hold';
    await front.open();
    await waits(worker, 'no answer within');
    front.meddle = (headers) => headers[':path'].includes('/Poll') && 'may only read';
    front.hangUp();
    await waits(worker, 'namespace later is not found');

    const workflowExecutionRetentionPeriod = { seconds: 86_400 };
    await world.temporal.workflowService.registerNamespace({ namespace: 'later', workflowExecutionRetentionPeriod });
    await waits(worker, 'no poll of this worker has reached');
    front.meddle = () => undefined;
    await isReady(worker);
    expect(await get(`${worker.metrics}/metrics`)).toContain('rollkeeper_temporal_up 1');
  } finally {
    await worker.daemon.stop();
    front.stop();
  }
});

test('an edit is recorded before Temporal has ever answered, and readiness follows Temporal from then on', async () => {
  const credentials = await issue();
  const front = await TemporalFront.create(world.sandbox, credentials);
  const worker = await world.startWorker([], { env: inline(front, credentials), detach: true });
  try {
    const app = await (await world.space()).deploy('web', { replicas: 2 });
    await app.edit('2');
    await app.space.recorded('web', 1);
    await front.open();
    await app.runs('2');
    await isReady(worker);

    front.close();
    await waits(worker, '');
    await front.open();
    await isReady(worker);

    front.meddle = () => 'the key is revoked';
    await waits(worker, 'the key is revoked');
    front.meddle = () => 'hold';
    await worker.daemon.stop();
    expect(worker.daemon.exitCode).toBe(0);
  } finally {
    await worker.daemon.stop();
    front.stop();
  }
});

test('a worker that the SDK has given up on is unready, and polls again by itself', async () => {
  const front = await TemporalFront.create(world.sandbox);
  await front.open();
  const worker = await world.startWorker([], { env: { TEMPORAL_ADDRESS: front.address } });
  try {
    // The SDK gives up on this refusal at once, and on any other after a minute.
    front.status = 8;
    front.meddle = (headers) => headers[':path'].includes('/Poll') && 'grpc: received message larger than max';
    front.hangUp();
    await waits(worker, 'its polls failed');
    front.meddle = () => undefined;
    await isReady(worker);
    const app = await (await world.space()).deploy('web', { replicas: 2 });
    await app.edit('2');
    await app.runs('2');
  } finally {
    await worker.daemon.stop();
    front.stop();
  }
});

test('the certificate, the CA and the API key rotate under a running worker', async () => {
  const [old, fresh] = [
    { ...(await issue()), token: 'old' },
    { ...(await issue()), token: 'fresh' },
  ];
  const folder = folderOf(old);
  const mount = (files) => Object.entries(files).forEach(([name, text]) => writeFileSync(join(folder, name), text));
  const front = await TemporalFront.create(world.sandbox, old);
  const demand = (token) => (headers) => headers.authorization !== `Bearer ${token}` && 'not admitted';
  front.meddle = demand('old');
  await front.open();
  const env = {
    TEMPORAL_ADDRESS: front.address,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(folder, 'ca'),
    TEMPORAL_TLS_CLIENT_CERT_PATH: join(folder, 'cert'),
    TEMPORAL_TLS_CLIENT_KEY_PATH: join(folder, 'key'),
    TEMPORAL_API_KEY_PATH: join(folder, 'token'),
  };
  const worker = await world.startWorker([], { env, detach: true });
  try {
    await isReady(worker);
    const app = await (await world.space()).deploy('web', { replicas: 2 });

    // The files are ahead of the server.
    mount({ ...fresh, token: 'fresh\n' });
    await eventually(() => expect(logOf(worker)).toContain('Keeping the old credentials'));
    expect(await get(`${worker.probes}/readyz`)).toBe('ok\n');

    front.meddle = demand('fresh');
    front.rotate(fresh);
    // The client's connection starts this rollout, and the worker's carries it out.
    await app.edit('2');
    await app.runs('2');
    await isReady(worker);

    const list = (credentials) => world.cli(['list'], { env: inline(front, credentials) });
    expect([
      await list(fresh),
      await list({ ...fresh, cert: old.cert, key: old.key }),
      await list({ ...fresh, token: 'old' }),
    ]).toMatchObject([{ code: 0 }, { code: 1 }, { code: 1, stderr: expect.stringContaining('not admitted') }]);
  } finally {
    await worker.daemon.stop();
    front.stop();
  }
  expect([worker.daemon.exitCode, /PRIVATE KEY|fresh/.test(logOf(worker))]).toEqual([0, false]);
});
