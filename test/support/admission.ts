import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'expect';
import { issue } from './certificates.js';
import { eventually } from './process.js';

const createsOf = (resource) => ({ apiGroups: [''], operations: ['CREATE'], resources: [resource] });

/** Runs `body` under a real admission webhook in these spaces, once `probe` shows it to be in force. */
async function withWebhook(spaces, { kind, rule, failurePolicy, answer, probe }, body) {
  const { ca, cert, key } = await issue('IP:127.0.0.1');
  const server = createServer({ cert, key }, async (incoming, reply) => {
    const { request } = await json(incoming);
    const response = answer(request);
    if (!response) return reply.destroy();
    reply.setHeader('content-type', 'application/json');
    reply.end(
      JSON.stringify({
        apiVersion: 'admission.k8s.io/v1',
        kind: 'AdmissionReview',
        response: { uid: request.uid, ...response },
      }),
    );
  });
  // The API server keeps its connections, and would meet a reset on one that is closed for being idle.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [space] = spaces;
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const names = { key: 'kubernetes.io/metadata.name', operator: 'In', values: spaces.map(({ name }) => name) };
  const webhook = {
    name: 'drain.example.com',
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: Buffer.from(ca).toString('base64') },
    rules: [{ ...rule, apiVersions: ['*'] }],
    namespaceSelector: { matchExpressions: [names] },
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
    failurePolicy,
  };
  try {
    await space.apply({ apiVersion, kind, metadata: { name: space.name }, webhooks: [webhook] });
    await eventually(probe);
    await body();
  } finally {
    await space.delete(apiVersion, kind, space.name);
    server.close().closeAllConnections();
  }
}

/** `review` gets the request for an eviction, and denies it by returning a code. */
export function withEvictionWebhook(spaces, review, body) {
  const [{ name, api }] = spaces;
  const answer = (request) => {
    const code = request.name === 'probe' ? 418 : review(request);
    return { allowed: !code, status: code && { code, message: 'the operator will move it' } };
  };
  const path = `/api/v1/namespaces/${name}/pods/probe/eviction`;
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'probe' } };
  const probe = () =>
    api.transport.json({ method: 'POST', path, body: eviction }).catch((error) => {
      if (error.code !== 418) throw error;
    });
  return withWebhook(
    spaces,
    { kind: 'ValidatingWebhookConfiguration', rule: createsOf('pods/eviction'), answer, probe },
    body,
  );
}

/** While `body` runs, each attempt to claim the canary of this ConfigMap meets a conflict. `body` gets their count. */
export function withContestedCanary(space, name, body) {
  const claims = { count: 0 };
  const answer = ({ dryRun, object }) => {
    const isClaim = object.spec.trial?.canary?.triedAt !== undefined;
    if (isClaim) claims.count++;
    return dryRun || isClaim ? { allowed: false, status: { code: 409, message: 'contested' } } : { allowed: true };
  };
  const probe = async () => {
    const request = { body: await space.history(name), query: { dryRun: 'All' } };
    const write = space.request('PUT', 'autoapply.io/v1alpha1', 'ConfigHistory', `configmap-${name}`, request);
    await expect(write).rejects.toThrow('contested');
  };
  const rule = { apiGroups: ['autoapply.io'], operations: ['UPDATE'], resources: ['confighistories'] };
  return withWebhook([space], { kind: 'ValidatingWebhookConfiguration', rule, answer, probe }, () => body(claims));
}

/** An injector that adds this container to every pod, and by default fails open. `body` can take it down and bring it back. */
export function withInjector(space, container, body, failurePolicy = 'Ignore') {
  const injector = { isUp: true };
  const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/containers/-', value: container }]));
  const answer = () => injector.isUp && { allowed: true, patchType: 'JSONPatch', patch };
  const pod = { metadata: { name: 'probe' }, spec: { containers: [{ name: 'app', image: 'app:1' }] } };
  const probe = async () => {
    const { spec } = await space.request('POST', 'v1', 'Pod', undefined, { body: pod, query: { dryRun: 'All' } });
    expect(spec.containers).toHaveLength(2);
  };
  const webhook = { kind: 'MutatingWebhookConfiguration', rule: createsOf('pods'), failurePolicy, answer, probe };
  return withWebhook([space], webhook, () => body(injector));
}
