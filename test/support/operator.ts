import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { configMap, podTemplate } from '../../deploy/sandbox/objects.js';
import { PODS } from '../../kube/resources.js';
import { App } from './app.js';
import { issue } from './certificates.js';
import { eventually, sleep } from './process.js';

export async function defineKind(sandbox, apiVersion, kind) {
  const [group, name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
  await sandbox.apply('', {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  });
  await eventually(() => sandbox.api.transport.json({ method: 'GET', path: `/apis/${apiVersion}/${plural}` }));
}

/** A custom resource named `web`, with a stand-in for an operator that owns its pods and puts back each that goes. */
export async function deployCustom(space, kind, { replicas = 4, readyAfter = '500ms', labelsOf = () => ({}) } = {}) {
  const apiVersion = 'example.com/v1';
  await space.apply({ apiVersion, kind, metadata: { name: 'web' }, spec: { replicas } }, configMap('web', { v: '1' }));
  const { uid } = (await space.get(apiVersion, kind, 'web')).metadata;
  const { metadata, spec } = podTemplate('web', { readyAfter });
  const ownerReferences = [{ apiVersion, kind, name: 'web', uid, controller: true }];
  const create = (name) =>
    space.api.create(PODS, space.name, {
      metadata: { ...metadata, name, labels: { ...metadata.labels, ...labelsOf(name) }, ownerReferences },
      spec,
    });
  space.sandbox.kubelet.pods.subscribe((pod, { after }) => pod.namespace === space.name && !after && create(pod.name));
  const app = new App(space, kind, 'web', { replicas });
  await Promise.all(Array.from({ length: replicas }, (_, n) => create(`web-${n}`)));
  await Promise.all([app.settled(), space.recorded('web')]);
  // The server's clock has seconds only, and a pod from the second of an edit is in doubt.
  await sleep(1000);
  app.mark();
  return app;
}

/**
 * Runs `body` under a real admission webhook for the evictions in these spaces. `review` gets the request, and denies
 * it by returning a code.
 */
export async function withEvictionWebhook(spaces, review, body) {
  const { ca, cert, key } = await issue('IP:127.0.0.1');
  const server = createServer({ cert, key }, async (incoming, response) => {
    const { request } = await json(incoming);
    const code = request.name === 'probe' ? 418 : review(request);
    const answer = { uid: request.uid, allowed: !code, status: code && { code, message: 'the operator will move it' } };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: answer }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [space] = spaces;
  const [apiVersion, kind] = ['admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'];
  const names = { key: 'kubernetes.io/metadata.name', operator: 'In', values: spaces.map(({ name }) => name) };
  const webhook = {
    name: 'drain.example.com',
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: Buffer.from(ca).toString('base64') },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
    namespaceSelector: { matchExpressions: [names] },
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
  };
  try {
    await space.apply({ apiVersion, kind, metadata: { name: space.name }, webhooks: [webhook] });
    const path = `/api/v1/namespaces/${space.name}/pods/probe/eviction`;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'probe' } };
    await eventually(() =>
      space.api.transport.json({ method: 'POST', path, body: eviction }).catch((error) => {
        if (error.code !== 418) throw error;
      }),
    );
    await body();
  } finally {
    await space.delete(apiVersion, kind, space.name);
    server.close().closeAllConnections();
  }
}
