import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { budget } from '../../../deploy/sandbox/objects.js';
import { Api } from '../../../kube/api.js';
import { folderOf } from '../../support/files.js';
import { eventually } from '../../support/process.js';
import { loopbackCertificate, Proxy } from '../../support/proxy.js';
import { world } from './world.js';

const scrape = async ({ metrics }) => (await fetch(`${metrics}/metrics`)).text();
const leads = async (worker) => (await scrape(worker)).includes('rollkeeper_leader 1');
const lease = () =>
  world.sandbox.api.transport.json({
    method: 'GET',
    path: '/apis/coordination.k8s.io/v1/namespaces/rollkeeper-system/leases/rollkeeper',
  });

test('one replica leads; SIGTERM releases the Lease, and an edit during either kind of handover is rolled out once', async () => {
  const first = await world.startWorker(['--leader-elect']);
  await eventually(async () => expect(await leads(first)).toBe(true));
  const standbys = await Promise.all([world.startWorker(['--leader-elect']), world.startWorker(['--leader-elect'])]);
  const app = await (await world.space()).deploy('web');
  expect(await Promise.all(standbys.map(leads))).toEqual([false, false]);

  const { holderIdentity } = (await lease()).spec;
  await Promise.all([first.daemon.stop(), app.edit('2')]);
  expect([first.daemon.exitCode, (await lease()).spec.holderIdentity === holderIdentity]).toEqual([0, false]);
  await app.runs('2');

  const leading = await Promise.all(standbys.map(leads));
  expect(leading.toSorted()).toEqual([false, true]);
  await standbys[leading.indexOf(true)].daemon.stop('SIGKILL');
  await app.edit('3');
  await app.runs('3');
  expect([app.batches, app.lowest]).toEqual([[2, 2, 2, 2], 2]);
  await standbys[leading.indexOf(false)].daemon.stop();
});

test('a silently dead watch shows in readiness and metrics, and is replaced; every metric in use exists', async () => {
  const proxy = await Proxy.start(world.sandbox);
  try {
    const worker = await world.startWorker(['--watch-timeout', '1s'], { env: { KUBECONFIG: proxy.kubeconfig } });
    const space = await world.space();
    const app = await space.deploy('web');
    await space.apply(budget('web', { minAvailable: 4 }));
    proxy.stalling = true;
    proxy.stall();
    await app.edit('2');
    await eventually(async () =>
      expect(await (await fetch(`${worker.probes}/readyz`)).text()).toContain('the watch of configmaps is down'),
    );
    expect(await scrape(worker)).toMatch(
      /rollkeeper_watch_errors_total\{resource="configmaps"\} [1-9][^]*rollkeeper_watch_up\{resource="configmaps"\} 0/,
    );

    proxy.stalling = false;
    await eventually(async () =>
      expect(await scrape(worker)).toMatch(/rollkeeper_stale_pods 4\n[^]*rollkeeper_restarts\{phase="Blocked"\} 1\n/),
    );
    await space.delete('policy/v1', 'PodDisruptionBudget', 'web');
    await app.runs('2');
    await eventually(async () => expect((await fetch(`${worker.probes}/readyz`)).ok).toBe(true));
    const metrics = await scrape(worker);
    expect(metrics).toMatch(
      /rollouts_total\{kind="restart",outcome="Completed"\} 1\n[^]*evictions_total\{result="evicted"\} 4\n/,
    );
    expect([
      metrics.includes(space.name),
      proxy.requests.filter((line) => /secrets/.test(line) && !/rollkeeper-digest-key/.test(line)),
    ]).toEqual([false, []]);
    expect(world.logs).toContain(`"workflowId":"${app.id}","workload":"${space.name}/Deployment/web"`);

    const rules = parse(readFileSync('deploy/chart/monitoring/alerts.yaml', 'utf8')).groups.flatMap(
      ({ rules }) => rules,
    );
    const panels = JSON.parse(readFileSync('deploy/chart/monitoring/dashboard.json', 'utf8')).panels.flatMap(
      ({ targets }) => targets,
    );
    const named = [...rules, ...panels]
      // These have series only while a workload is in trouble. canary/monitoring.ts evaluates them.
      .filter(({ expr }) => !/stuck_|failing_pods|undone_source|source_stale/.test(expr))
      // This one only with --versioned-config. webhook/reaching.ts evaluates it.
      .filter(({ expr }) => !expr.includes('webhook_reachable'))
      .map(({ expr }) => expr.replaceAll('{cluster=~"$cluster"}', ''))
      .flatMap((expr) => [...expr.matchAll(/\b([a-z]+_\w+)\b(?!\()(?:\{(\w+)=~?"([^"]+)"\})?/g)]);
    const series = named.flatMap(([, name, label, values]) =>
      label ? values.split('|').map((value) => `${name}\\{.*${label}="${value}"`) : `${name}[ {]`,
    );
    expect([series.length > 10, series.filter((one) => !new RegExp(`^${one}`, 'm').test(metrics))]).toEqual([true, []]);
    await worker.daemon.stop();
  } finally {
    proxy.stop();
  }
});

test("a kubeconfig's client certificate is presented, on one connection for many requests", async () => {
  const { cert, key } = loopbackCertificate(world.sandbox);
  const server = createServer({ cert, key, requestCert: true, rejectUnauthorized: false }, ({ socket }, response) =>
    response.end(JSON.stringify([socket.getPeerCertificate().fingerprint256, socket.remotePort])),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const config = JSON.parse(
    readFileSync(await world.sandbox.controlPlane.writeKubeconfig('certified', '', server.address().port), 'utf8'),
  );
  config.users[0].user = {
    'client-certificate-data': cert.toString('base64'),
    'client-key-data': key.toString('base64'),
  };
  const { transport } = Api.open({ kubeconfig: join(folderOf({ config }), 'config') });
  try {
    const first = await transport.json({ method: 'GET', path: '/' });
    expect(await transport.json({ method: 'GET', path: '/' })).toEqual([
      new X509Certificate(cert).fingerprint256,
      first[1],
    ]);
  } finally {
    transport.close();
    server.close();
  }
});

test('a denial by an API server that is still starting is transient, and one by a ready server is final', async () => {
  let denials = 2;
  const server = createServer(loopbackCertificate(world.sandbox), ({ url }, response) => {
    const message = `forbidden: User "worker" cannot get path "${url}"`;
    if (denials-- > 0 || url === '/never') response.writeHead(403);
    response.end(JSON.stringify({ message }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = await world.sandbox.controlPlane.writeKubeconfig('early', 'token', server.address().port);
  const { transport } = Api.open({ kubeconfig });
  const write = (path) =>
    transport.json({ method: 'POST', path }).then(
      () => 200,
      ({ code }) => code,
    );
  try {
    expect(await write('/object')).toBe(503);
    denials = 1;
    expect([await write('/object'), await write('/never')]).toEqual([200, 403]);
  } finally {
    transport.close();
    server.close();
  }
});
