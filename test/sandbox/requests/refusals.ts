import { expect, test } from '@jest/globals';
import { eventually, sleep } from '../../support/process.js';
import { object } from '../../support/sets.js';
import { blocked, deploy, notifications, PATIENT, proxy, world } from './world.js';

const it = test.concurrent;

const ADMISSION = 'admissionregistration.k8s.io/v1';
/** Long enough for a retry every second to show. A slow machine only makes fewer. */
const WATCHED = 12_000;

/** Has an admission policy deny these requests in the app's namespace. Returns what lifts it. */
async function deny({ space }, rule, attempt, expression = 'false') {
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': space.name } };
  await space.apply(
    object(ADMISSION, 'ValidatingAdmissionPolicy', space.name, {
      spec: {
        matchConstraints: { namespaceSelector, resourceRules: [{ apiVersions: ['*'], ...rule }] },
        validations: [{ expression, reason: 'Forbidden', message: 'not during the sale' }],
      },
    }),
    object(ADMISSION, 'ValidatingAdmissionPolicyBinding', space.name, {
      spec: { policyName: space.name, validationActions: ['Deny'] },
    }),
  );
  await eventually(() => expect(attempt()).rejects.toThrow('not during the sale'));
  return () => space.delete(ADMISSION, 'ValidatingAdmissionPolicyBinding', space.name);
}

function denyEvictions(app, expression) {
  const { namespace, name } = app.pods[0];
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } };
  return deny(
    app,
    { apiGroups: [''], resources: ['pods/eviction'], operations: ['CREATE'] },
    () => app.space.api.transport.json({ method: 'POST', path, body, query: { dryRun: 'All' } }),
    expression,
  );
}

function denyPatches(app) {
  const request = { body: {}, headers: { 'content-type': 'application/merge-patch+json' }, query: { dryRun: 'All' } };
  return deny(app, { apiGroups: ['apps'], resources: ['deployments'], operations: ['UPDATE'] }, () =>
    app.space.request('PATCH', 'apps/v1', 'Deployment', app.name, request),
  );
}

async function denyRecords({ space }) {
  const hard = { 'count/restartrecords.autoapply.io': '0' };
  await space.apply(object('v1', 'ResourceQuota', 'no-records', { spec: { hard } }));
  // The quota controller takes half a minute to learn of a new kind.
  const quotas = await space.api.discovery.find('v1', 'ResourceQuota');
  await space.api.merge(
    quotas,
    { namespace: space.name, name: 'no-records' },
    { status: { hard, used: hard } },
    'status',
  );
  await world.caughtUp();
  return () => space.delete('v1', 'ResourceQuota', 'no-records');
}

/** It stays Refused, tells the webhook once, and tries again ever less often. */
async function expectCalm(app) {
  const halts = () => notifications.filter(({ namespace }) => namespace === app.space.name);
  const requests = () => proxy.requests.filter((line) => line.includes(`/namespaces/${app.space.name}/`));
  await eventually(() => expect(halts()).not.toEqual([]));
  const before = requests().length;
  await sleep(WATCHED);
  expect(halts().map(({ event, reason }) => `${event}: ${reason}`)).toEqual(['halted: Refused']);
  expect(requests().length - before).toBeLessThan(50);
  expect(await app.status()).toMatchObject({ phase: 'Halted', reason: 'Refused' });
}

it.each([
  ['eviction', denyEvictions, {}],
  ['patch', denyPatches, { 'autoapply.io/strategy': 'rollout' }],
])('a denied %s halts the rollout calmly, until it is allowed', async (_, denyRequests, annotations) => {
  const app = await deploy({ annotations });
  const allow = await denyRequests(app);
  await app.edit('2');
  expect((await app.reaches('Refused')).message).toContain('not during the sale');
  await expectCalm(app);
  expect((await app.record()).status).toMatchObject({ phase: 'Halted', reason: 'Refused' });
  const halts = (await app.space.events('web')).filter(({ reason }) => reason === 'RolloutHalted');
  expect([halts.length, app.removed]).toEqual([1, []]);

  await allow();
  await app.runs('2');
});

it('a policy that denies one pod lets the other go', async () => {
  const app = await deploy();
  await denyEvictions(app, `object.metadata.name != '${app.pods[0].name}'`);
  await app.edit('2');
  await eventually(() => expect(app.values()).toEqual(['1', '2']));
  await app.reaches('Refused');
});

it('a rollout whose record is denied touches no pod, until the quota allows it', async () => {
  const app = await deploy();
  const allow = await denyRecords(app);
  await app.edit('2');
  expect((await app.reaches('Refused')).message).toContain('no-records');
  await expectCalm(app);
  expect(app.removed).toEqual([]);
  await allow();
  await app.runs('2');
});

it('a cancel that cannot be recorded says why, and takes effect once it can', async () => {
  const app = await deploy(PATIENT);
  const allow = await denyRecords(app);
  await app.edit('2');
  await app.reaches('(Debouncing|Refused)');
  await app.signal('cancel');
  expect((await app.reaches('Refused')).message).toContain('no-records');
  await expectCalm(app);

  await app.apply({ annotations: {} });
  await allow();
  await app.reaches('CancelRequested');
  const { spec, status } = await app.record();
  expect([spec.cancelled, app.removed]).toEqual([status.revision, []]);
});

const outages = new Set();

/** Has the proxy answer 503 to the app's requests that match. Returns what ends that. */
function fail({ space }, pattern) {
  const matches = (path) => path.includes(`/namespaces/${space.name}/`) && pattern.test(path);
  outages.add(matches);
  proxy.meddle = ({ path }) => ([...outages].some((outage) => outage(path)) ? 503 : undefined);
  return () => outages.delete(matches);
}

it.each([
  ['evictions', /eviction/],
  ['all requests', /./],
])('while %s fail, the rollout waits with ApiUnavailable and alarms nobody', async (_, pattern) => {
  const app = await blocked();
  const recover = fail(app, pattern);
  await app.unblock();
  expect(await app.reaches('ApiUnavailable')).toMatchObject({ phase: 'Waiting' });
  expect(app.removed).toEqual([]);

  recover();
  await app.runs('2');
  expect([app.batches, notifications.filter(({ namespace }) => namespace === app.space.name)]).toEqual([[1, 1], []]);
});

it('while only reads fail, the leader does not admit the rollout over and over', async () => {
  const app = await blocked();
  const recover = fail(app, /configmaps\/web/);
  await app.unblock();
  await app.reaches('ApiUnavailable');
  const { generation } = (await app.record()).metadata;
  await sleep(WATCHED);
  expect((await app.record()).metadata.generation - generation).toBeLessThan(15);
  recover();
  await app.runs('2');
});
