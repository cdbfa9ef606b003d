import { beforeAll, expect, test } from '@jest/globals';
import { useWorld } from '../support/hooks.js';
import { AUTO, HELMS, installRelease, VERSIONED } from '../support/post-rendered.js';

const world = useWorld({ hurried: false, flags: ['--versioned-config'] });
beforeAll(() => {
  world.sandbox.kubelet.backOff = 2000;
});

const WORKLOADS = [
  { kind: 'Deployment', replicas: 1 },
  { kind: 'Deployment', replicas: 2 },
  { kind: 'StatefulSet', replicas: 2 },
  { kind: 'DaemonSet', replicas: 4 },
];
const VALUES = ['crash', 'crash-later', 'broken'];
const CASES = [
  ...WORKLOADS.flatMap((one) =>
    ['ConfigMap', 'Secret'].flatMap((source) => VALUES.map((v) => ({ ...one, source, v }))),
  ),
  ...['ConfigMap', 'hook'].flatMap((source) =>
    Object.entries({ plain: {}, Auto: AUTO, versioned: VERSIONED }).map(([where, namespace]) => ({
      ...WORKLOADS[1],
      source,
      v: 'crash-later',
      where,
      namespace,
    })),
  ),
];

test.concurrent.each(HELMS.flatMap((helm) => CASES.map((one) => ({ ...helm, where: 'plain', ...one }))))(
  'Helm $version times out and rolls back: $v in a $source, $kind of $replicas, $where namespace',
  async (options) => {
    const release = await installRelease(world, options);
    const { code, stderr } = await release.upgrade(options.v, '--timeout=45s');
    // A StatefulSet replaces no pod that is not Ready, and only a Secret's history would show that pod to be stale.
    const isStuck = options.kind === 'StatefulSet' && options.source === 'Secret' && options.v === 'broken';
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining(isStuck ? 'while rolling back' : 'has been rolled back'),
    ]);
    if (isStuck) await release.space.delete('v1', 'Pod', 'web-1');
    await release.isRolledBack();
  },
);
