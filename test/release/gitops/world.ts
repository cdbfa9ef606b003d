import { join } from 'node:path';
import { afterAll, expect } from '@jest/globals';
import { configMap, workload } from '../../../deploy/sandbox/objects.js';
import { Daemon } from '../../../worker/dev-server/daemon.js';
import { App } from '../../support/app.js';
import { useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';
import { VersionsSeen } from '../../support/versions-seen.js';

export const VERSIONED = { labels: { 'autoapply.io/versioned-config': 'true' } };
export const AUTO = { annotations: { 'autoapply.io/rollback': 'Auto' } };

const started = [];
afterAll(() => Promise.all(started.map((one) => one.stop())));
export const world = useWorld({ flags: ['--report-health', '--versioned-config', '--min-ready', '3s'] });

export function startPeer(name, program, args, env = {}) {
  const { folder, env: own } = world.sandbox;
  const daemon = new Daemon(program, args, join(folder, `${name}.log`), { ...own, TMPDIR: folder, ...env });
  started.push(daemon);
  return daemon;
}

/** Stands in for a tool's own CRD, which only adds a schema and defaults. */
export async function defineKind(apiVersion, kind, plural, subresources = {}) {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources }];
  await world.sandbox.apply('', {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  });
  await eventually(async () => expect(await world.sandbox.api.discovery.find(apiVersion, kind)).toBeDefined());
  return { apiVersion, kind, plural, namespaced: true };
}

/** Merges a file of `deploy/gitops/` into an object, as the manual says to. */
export async function mergeShipped(file, ...args) {
  const patched = await world.tool('kubectl', 'patch', ...args, '--patch-file', `deploy/gitops/${file}`);
  expect(patched).toMatchObject({ code: 0 });
}

export async function watchVersions(at) {
  const seen = await VersionsSeen.start(world.sandbox, at);
  started.push(seen);
  return seen;
}

/** A namespace, and the app `web` that a tool is yet to deploy in it. */
export async function plannedApp(metadata) {
  return new App(await world.space(metadata), 'Deployment', 'web', { replicas: 2 });
}

export const manifests = (data, { source, ...options } = {}) => [
  configMap('web', data, source),
  workload('Deployment', 'web', { replicas: 2, ...options }),
];

export const servesOn = (app, values) =>
  eventually(() => expect([app.values(), app.serving.length]).toEqual([values, values.length]));
