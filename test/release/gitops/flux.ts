import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { create } from 'tar';
import { freePort } from '../../../worker/dev-server/daemon.js';
import { folderOf } from '../../support/files.js';
import { describeUnless, notOnPath } from '../../support/peers.js';
import { eventually } from '../../support/process.js';
import { verdicts } from '../../support/revisions.js';
import { yamlOf } from '../../support/sets.js';
import {
  AUTO,
  defineKind,
  manifests,
  mergeShipped,
  plannedApp,
  servesOn,
  startPeer,
  VERSIONED,
  watchVersions,
} from './world.js';

const SOURCES = 'source.toolkit.fluxcd.io/v1';
const STATUS = { status: {} };

/** Stands in for source-controller, which serves each commit as an archive. */
const archives = new Map();
const server = createServer((request, response) => response.end(archives.get(request.url.slice(1))));
let repositories, kustomizations, seen;

async function startFlux() {
  repositories = await defineKind(SOURCES, 'GitRepository', 'gitrepositories', STATUS);
  await defineKind(SOURCES, 'OCIRepository', 'ocirepositories', STATUS);
  await defineKind(SOURCES, 'Bucket', 'buckets', STATUS);
  kustomizations = await defineKind('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'kustomizations', STATUS);
  seen = await watchVersions(kustomizations);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const probes = `127.0.0.1:${await freePort()}`;
  const flags = ['--metrics-addr=0', `--health-addr=${probes}`, '--concurrent=8'];
  await startPeer('flux', 'kustomize-controller', flags).ready(() => fetch(`http://${probes}/readyz`));
}

class Kustomization {
  static async create(space, more) {
    const sourceRef = { kind: 'GitRepository', name: 'web' };
    const spec = { interval: '1h', prune: true, targetNamespace: space.name, sourceRef, ...more };
    await space.apply({
      apiVersion: kustomizations.apiVersion,
      kind: 'Kustomization',
      metadata: { name: 'web' },
      spec,
    });
    await mergeShipped('flux-kustomization.yaml', 'kustomization', 'web', '-n', space.name, '--type', 'merge');
    return Object.assign(new Kustomization(), { space });
  }

  async push(objects) {
    const { space } = this;
    const archive = await create({ gzip: true, cwd: folderOf({ 'app.yaml': yamlOf(objects) }) }, ['app.yaml']).concat();
    const digest = createHash('sha256').update(archive).digest('hex');
    archives.set(digest, archive);
    this.revision = `main@sha1:${digest.slice(0, 40)}`;
    const url = `http://127.0.0.1:${server.address().port}/${digest}`;
    const artifact = { url, path: digest, revision: this.revision, digest: `sha256:${digest}` };
    const metadata = { namespace: space.name, name: 'web' };
    await space.apply({ apiVersion: SOURCES, kind: 'GitRepository', metadata, spec: { url, interval: '1h' } });
    await space.api.merge(repositories, metadata, { status: { artifact } }, 'status');
  }

  /** Each version of it whose last attempt was at the last commit, and ended in this way. */
  endings(status) {
    return seen.of(this.space.name, 'web').flatMap((object) => {
      const { conditions = [], lastAttemptedRevision, lastAppliedRevision } = object.status ?? {};
      const ready = conditions.find(({ type }) => type === 'Ready');
      const revision = status === 'True' ? lastAppliedRevision : lastAttemptedRevision;
      return ready?.status === status && revision === this.revision ? { object, message: ready.message } : [];
    });
  }

  async runs(data) {
    await eventually(() => expect(this.endings('True')).not.toEqual([]));
    expect(seen.podsAt(this.endings('True')[0].object)).toEqual([data, data]);
  }

  async fails() {
    const failure = /health check failed.*ConfigMap\/.*\/web status: 'Failed'/;
    await eventually(() => expect(this.endings('False').at(-1)?.message).toMatch(failure));
    expect(this.endings('True')).toEqual([]);
  }
}

async function deploy({ namespace, spec, ...options } = {}) {
  const app = await plannedApp(namespace);
  const kustomization = await Kustomization.create(app.space, spec);
  const unread = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'unread' } };
  await kustomization.push([...manifests({ v: '1', old: 'x' }, options), unread]);
  await kustomization.runs({ v: '1', old: 'x' });
  return { app, kustomization };
}

describeUnless(notOnPath('kustomize-controller'), 'Flux', () => {
  beforeAll(startFlux);
  afterAll(() => server.close().closeAllConnections());

  test.concurrent('a Kustomization is Ready only once an edit runs, and fails if it crashes', async () => {
    const { kustomization } = await deploy();
    await kustomization.push(manifests({ v: '1' }));
    await kustomization.runs({ v: '1' });
    await kustomization.push(manifests({ v: 'crash' }));
    await kustomization.fails();
    await kustomization.push(manifests({ v: '2' }));
    await kustomization.runs({ v: '2' });
  });

  test.concurrent('an edit that is undone fails, and fails again when Flux puts it back', async () => {
    const { app, kustomization } = await deploy({ namespace: AUTO, spec: { retryInterval: '10s' } });
    await verdicts(app.space, 'cm/web', ['Good']);
    await kustomization.push(manifests({ v: 'crash' }));
    await verdicts(app.space, 'cm/web', ['Good', 'Undone', 'Good', 'KnownBad']);
    await kustomization.fails();
    await kustomization.push(manifests({ v: '2' }));
    await kustomization.runs({ v: '2' });
  });

  test.concurrent('with versioned config a bad edit stays withdrawn, and new pods come up good', async () => {
    const { app, kustomization } = await deploy({ namespace: VERSIONED, spec: { retryInterval: '2s' } });
    const { space } = app;
    await verdicts(space, 'cm/web', ['Good']);
    await kustomization.push(manifests({ v: 'crash' }));
    await space.change('web').reaches('RolledBack');
    await app.runs('1');
    await kustomization.fails();

    await space.delete('v1', 'Pod', app.pods[0].name);
    await kustomization.push(manifests({ v: 'crash' }, { replicas: 4 }));
    await servesOn(app, [...'1111']);
    await kustomization.fails();
    await kustomization.push(manifests({ v: '2' }));
    await kustomization.runs({ v: '2' });
  });
});
