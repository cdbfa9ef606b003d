import { configMap, podTemplate } from '../../deploy/sandbox/objects.js';
import { PODS } from '../../kube/resources.js';
import { App } from './app.js';
import { eventually, sleep } from './process.js';

export async function defineKind(
  sandbox,
  apiVersion,
  kind,
  { scope = 'Namespaced', plural = `${kind.toLowerCase()}s` } = {},
) {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
  await sandbox.apply('', {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope, names: { kind, plural }, versions },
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
