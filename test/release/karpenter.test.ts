import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { Daemon, freePort } from '../../worker/dev-server/daemon.js';
import { world } from '../sandbox/refresh/world.js';
import { defineKarpenterKinds, runKarpenterNodes } from '../support/karpenter.js';
import { testNodePools } from '../support/nodepool-tests.js';
import { defineKind } from '../support/operator.js';
import { describeUnless, notIsolated, notOnPath } from '../support/peers.js';

describeUnless(notOnPath('karpenter-kwok') ?? notIsolated('test:karpenter'), 'the real Karpenter', () => {
  const stopping = new AbortController();
  let karpenter;

  beforeAll(async () => {
    const { sandbox } = world;
    const apiVersion = 'karpenter.kwok.sh/v1alpha1';
    await defineKarpenterKinds(sandbox);
    await defineKind(sandbox, apiVersion, 'KWOKNodeClass', { scope: 'Cluster', plural: 'kwoknodeclasses' });
    const nodeClass = { apiVersion, kind: 'KWOKNodeClass', metadata: { name: 'default' } };
    await sandbox.apply('', nodeClass);
    // Its own CRD has this status as a default.
    const conditions = [
      { type: 'Ready', status: 'True', reason: 'Ready', message: '', lastTransitionTime: new Date() },
    ];
    const at = await sandbox.api.discovery.find(apiVersion, 'KWOKNodeClass');
    await sandbox.api.merge(at, nodeClass.metadata, { status: { conditions } }, 'status');
    await runKarpenterNodes(sandbox, stopping.signal);

    const ports = [`--metrics-port=${await freePort()}`, `--health-probe-port=${await freePort()}`];
    const log = join(sandbox.folder, 'karpenter.log');
    karpenter = new Daemon('karpenter-kwok', ['--disable-leader-election', ...ports], log, sandbox.env);
  });
  afterAll(() => {
    stopping.abort();
    return karpenter.stop('SIGKILL');
  });

  testNodePools(world);
});
