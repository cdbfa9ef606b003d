import { beforeAll, expect } from '@jest/globals';
import { join } from 'node:path';
import { folderOf } from '../../support/files.js';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

export const STORE = 'secrets-store.csi.x-k8s.io';

export const world = useWorld({ canary: false, flags: ['--watch-secrets', '--watch-csi-secrets'], worker: false });
beforeAll(async () => {
  await define(STORE, 'SecretProviderClass', 'secretproviderclasses');
  await define(STORE, 'SecretProviderClassPodStatus', 'secretproviderclasspodstatuses');
  await world.startWorker();
});

/** Someone else's kind, with no schema and no controller. */
export async function define(group, kind, plural) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  await world.sandbox.apply('', {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  });
  await eventually(async () => expect(await world.sandbox.api.discovery.find(`${group}/v1`, kind)).toBeDefined());
}

/** Options for an app that mounts these sources, and reads nothing else. */
export function mounting(sources, { sidecar, ...mount } = {}) {
  const volumes = sources.map((source, index) => {
    const [kind, name] = source.split('/');
    return { name: `v${index}`, ...(kind === 'secret' ? { secret: { secretName: name } } : { configMap: { name } }) };
  });
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}`, ...mount }));
  const containers = ['app', ...(sidecar ? [sidecar] : [])].map((name) => ({ name, image: `${name}:1`, volumeMounts }));
  return { replicas: 2, pod: { volumes, containers } };
}

export function sourceOf(source, v, metadata = {}) {
  const [kind, name] = source.split('/');
  const rest = kind === 'secret' ? { kind: 'Secret', stringData: { v } } : { kind: 'ConfigMap', data: { v } };
  return { apiVersion: 'v1', metadata: { name, ...metadata }, ...rest };
}

/** Waits until the worker has recorded this many changes of a source. */
export function recorded(space, source, changes) {
  const [kind, name] = source.split('/');
  return space.recorded(name, changes, kind);
}

export async function plan(space, ...objects) {
  const input = objects.map((object) => JSON.stringify(object)).join('\n---\n');
  return (await space.cli('plan', '-f', join(folderOf({ input }), 'input'))).stdout;
}

export function annotate(app, annotations) {
  return app.space.patch('apps/v1', app.kind, app.name, { metadata: { annotations } });
}
