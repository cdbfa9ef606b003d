import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { issue } from '../../support/certificates.js';
import { crd } from '../../support/giant-swarm.js';
import { eventually } from '../../support/process.js';
import { ManifestSet, object, yamlOf } from '../../support/sets.js';
import { world } from './world.js';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const PRUNE = { prune: true };

const aSet = async () => new ManifestSet(await world.space());
const atAddress = (name, clusterIP) => object('v1', 'Service', name, { spec: { clusterIP, ports: [{ port: 53 }] } });
const atPort = (name, nodePort) =>
  object('v1', 'Service', name, { spec: { type: 'NodePort', ports: [{ port: 53, nodePort }] } });

/** The message of the one failure that the dry run and the apply agree on, with nothing written. */
async function refusalOf(set, objects, options) {
  const witness = object('v1', 'ServiceAccount', 'witness');
  const failures = (results) => results.filter(({ result }) => result === 'failed');
  const planned = failures(await set.preview([witness, ...objects], options));
  expect(planned).toHaveLength(1);
  const applied = await set.apply([witness, ...objects], options);
  expect([applied.reason, failures(applied.objects), await set.live(witness)]).toEqual([
    'ApplyFailed',
    planned,
    undefined,
  ]);
  return planned[0].message;
}

test.concurrent('-n refuses an object of another namespace, unless its kind has none', async () => {
  const [set, other] = [await aSet(), await world.space()];
  const there = { namespace: other.name };
  const apply = (objects, ...flags) =>
    world.cli(['apply', '-f', '-', '--name', set.name, ...flags], { input: yamlOf(objects) });
  const objects = [configMap('here', {}, { namespace: set.name }), configMap('there', {}, there)];
  for (const flags of [[], ['--dry-run']])
    expect(await apply(objects, '-n', set.name, ...flags)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(new RegExp(`configmap/there in ${other.name}.*-n ${set.name}`)),
    });
  expect([await set.live(objects[0]), await set.staged()]).toEqual([undefined, []]);

  const definition = crd('example.com', 'Region');
  definition.spec.scope = 'Cluster';
  const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', set.name, {}, there);
  const region = object('example.com/v1', 'Region', 'north', {}, there);
  expect(await apply([role, definition, region], '-n', set.name)).toMatchObject({ code: 0 });
  expect(await apply(objects)).toMatchObject({ code: 0 });
  expect(await other.get('v1', 'ConfigMap', 'there')).toBeDefined();
});

test.concurrent.each([
  ['address', atAddress, '10.96.0.53'],
  ['node port', atPort, 30_053],
])('a renamed Service is refused the %s that the old one holds', async (_, service, held) => {
  const set = await aSet();
  await set.apply([service('resolver', held)]);
  expect(await refusalOf(set, [service('dns', held)], { ...PRUNE, force: true })).toMatch(
    new RegExp(`${held} is held by service/resolver in ${set.name}.*prune.*Keep the old name`),
  );
  await set.space.delete('v1', 'Service', 'resolver');
  expect((await set.apply([service('dns', held)], PRUNE)).results).toEqual({ 'Service/dns': 'created' });
});

test.concurrent('an address is refused if a stranger holds it, or the set asks for it twice', async () => {
  const [set, other] = [await aSet(), await world.space()];
  await other.apply(atAddress('theirs', '10.96.0.54'));
  expect(await refusalOf(set, [atAddress('ours', '10.96.0.54')])).toContain(`service/theirs in ${other.name}`);
  expect(await refusalOf(set, [atAddress('a', '10.96.0.55'), atAddress('b', '10.96.0.55')])).toContain('service/a');
  expect((await set.apply([atAddress('a', 'None'), atAddress('b', 'None')])).reason).toBe('Applied');
});

test.concurrent('what one Service of the set gives up, another gets only after that is written', async () => {
  const set = await aSet();
  await set.apply([atPort('a', 30_054), atAddress('b', '10.96.0.56')]);
  expect(await refusalOf(set, [atPort('a', 30_055), atPort('c', 30_054)])).toMatch(/service\/a .*apply of its own/);
  const [moved, heir] = [atAddress('b', '10.96.0.57'), atAddress('d', '10.96.0.56')];
  expect(await refusalOf(set, [heir, moved], { force: true })).toMatch(/service\/b .*apply of its own/);
  expect((await set.apply([moved, heir], { force: true })).message).toBe('1 replaced, 1 created.');
});

/** A set with a webhook that refuses ConfigMaps of the new format. Its server is this process, behind a Service. */
async function withOldWebhook(body) {
  const set = await aSet();
  const { ca, cert, key } = await issue(`DNS:gate.${set.name}.svc`);
  const server = createServer({ cert, key }, async (incoming, response) => {
    const { request } = await json(incoming);
    const answer = { uid: request.uid, allowed: request.object.data?.format !== 'new', status: { message: 'too new' } };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: answer }));
  });
  // The API server keeps its connections, and would meet a reset on one that is closed for being idle.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  const webhook = {
    name: `${set.name}.example.com`,
    clientConfig: {
      service: { namespace: set.name, name: 'gate', port: server.address().port },
      caBundle: Buffer.from(ca).toString('base64'),
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': set.name } },
    objectSelector: { matchLabels: { gated: 'true' } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  const parts = {
    set,
    stop,
    settings: configMap('settings', { format: 'new' }, { labels: { gated: 'true' } }),
    service: object('v1', 'Service', 'gate', {
      spec: { type: 'ExternalName', externalName: '127.0.0.1', selector: { app: 'gate' } },
    }),
    gate: (image) => workload('Deployment', 'gate', { replicas: 0, container: { image } }),
    hook: (resource) =>
      object(ADMISSION, 'ValidatingWebhookConfiguration', set.name, {
        webhooks: [
          {
            ...webhook,
            rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: [resource] }],
          },
        ],
      }),
  };
  try {
    await set.apply([parts.service, parts.gate('gate:1'), parts.hook('configmaps')]);
    await eventually(() => expect(tryOut(set, parts.settings)).rejects.toThrow('too new'));
    await body(parts);
  } finally {
    stop();
  }
}

function tryOut(set, body) {
  return set.space.request('POST', body.apiVersion, body.kind, undefined, { body, query: { dryRun: 'All' } });
}

test.concurrent("an old webhook's refusal names what the set would do to it, and the way out works", () =>
  withOldWebhook(async ({ set, settings, service, gate, hook }) => {
    const [old, bystander] = [[service, gate('gate:1')], workload('Deployment', 'other', { replicas: 0 })];
    const configuration = `validatingwebhookconfiguration/${set.name}`;
    expect(await refusalOf(set, [settings, bystander, ...old, hook('configmaps')])).toMatch(/too new\.$/);
    expect(await refusalOf(set, [settings, ...old, hook('secrets')])).toMatch(
      new RegExp(`too new.*update ${configuration}.*apply of its own`),
    );
    expect(await refusalOf(set, [settings, service, gate('gate:2'), hook('configmaps')])).toContain(
      `update deployment/gate in ${set.name}`,
    );
    expect(await refusalOf(set, [settings, ...old], PRUNE)).toMatch(new RegExp(`prune ${configuration}.*--prune`));
    expect(await refusalOf(set, [settings, ...old])).toContain(configuration);

    await set.apply(old, PRUNE);
    await eventually(() => tryOut(set, settings));
    expect((await set.apply([settings, ...old])).reason).toBe('Applied');
  }),
);

test.concurrent('a webhook that is down is waited for, unless the set is what would end that', () =>
  withOldWebhook(async ({ set, stop, settings, service, gate, hook }) => {
    stop();
    await expect(set.preview([settings, service, gate('gate:1'), hook('configmaps')])).rejects.toThrow(
      'Cannot apply now',
    );
    expect(await refusalOf(set, [settings, service, gate('gate:2'), hook('configmaps')])).toMatch(
      /failed calling webhook.*update deployment\/gate/,
    );
  }),
);

test.concurrent("a policy's refusal names the binding that the set would prune", async () => {
  const set = await aSet();
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': set.name } };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }];
  const policy = object(ADMISSION, 'ValidatingAdmissionPolicy', set.name, {
    spec: { matchConstraints: { namespaceSelector, resourceRules }, validations: [{ expression: 'false' }] },
  });
  const binding = object(ADMISSION, 'ValidatingAdmissionPolicyBinding', set.name, {
    spec: { policyName: set.name, validationActions: ['Deny'] },
  });
  const secret = object('v1', 'Secret', 'keys');
  await set.apply([policy, binding]);
  await eventually(() => expect(tryOut(set, secret)).rejects.toThrow('denied'));
  expect(await refusalOf(set, [policy, secret], PRUNE)).toContain(`prune validatingadmissionpolicybinding/${set.name}`);
});

test.concurrent("a quota's refusal names the raise, or the object that fills it", async () => {
  const set = await aSet();
  const quota = (secrets) => object('v1', 'ResourceQuota', 'few', { spec: { hard: { secrets } } });
  const [old, renamed] = ['old', 'renamed'].map((name) => object('v1', 'Secret', name));
  await set.apply([old]);
  await set.apply([quota('1'), old]);
  await eventually(async () => expect((await set.live(quota())).status.used).toEqual({ secrets: '1' }));
  expect(await refusalOf(set, [quota('2'), old, renamed])).toContain('update resourcequota/few');
  expect(await refusalOf(set, [quota('1'), renamed], PRUNE)).toContain('prune secret/old');
});
