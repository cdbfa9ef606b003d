import { setTimeout as sleep } from 'node:timers/promises';
import { statusLine } from '../../client/commands/progress.js';
import { Rollkeeper, type Phase } from '../../client/index.js';
import { HISTORIES } from '../../kube/resources.js';
import { MINUTE } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { addNodePool, onPool } from './aws/node-pool.js';
import type { SandboxPod } from './kubelet.js';
import { budget, configMap, workload } from './objects.js';
import type { Sandbox } from './sandbox.js';

export const NAMESPACE = 'shop';

export function say(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** The scenes of the demo. Each shows what the pods and the rollout really do, and fails if that is not what it said. */
export class Tour {
  private readonly rollkeeper: Rollkeeper;
  private readonly shown = { pods: '', status: '' };

  constructor(private readonly sandbox: Sandbox) {
    const temporal = { address: sandbox.temporal.address, namespace: 'default', tls: false } as const;
    this.rollkeeper = new Rollkeeper({ kubeconfig: sandbox.controlPlane.kubeconfig, namespace: NAMESPACE, temporal });
  }

  async run(): Promise<void> {
    say('\n1. A Deployment of four pods reads a ConfigMap. [x] is a ready pod that started on x; (x) is not ready.');
    await this.sandbox.createNamespace(NAMESPACE);
    addNodePool(this.sandbox, 'workers', { size: 2, hook: 'drain' });
    const web = workload('Deployment', 'web', { readyAfter: '1500ms', pod: onPool('workers') });
    await this.apply(configMap('web', { GREETING: 'v1' }), web);
    await this.until(async () => this.allRun('v1') && (await this.sandbox.api.list(HISTORIES, NAMESPACE)).length > 0);

    say('\n2. Edit the ConfigMap: the pods are replaced half by half.');
    await this.edit('v2', 'Completed');

    say('\n3. A PodDisruptionBudget that spares no pod holds the next rollout.');
    await this.apply(budget('web', { minAvailable: 4 }));
    await this.edit('v3', 'Blocked');
    say('\n   Relax it, and the rollout goes on.');
    await this.apply(budget('web', { minAvailable: 2, unhealthyPodEvictionPolicy: 'AlwaysAllow' }));
    await this.until((phase) => phase === 'Completed' && this.allRun('v3'));

    say('\n4. A bad config is stopped after one half.');
    await this.edit('crash', 'Halted');
    say('\n   Undo it: only the broken pods are replaced.');
    await this.edit('v3', 'Completed');

    say('\n5. Refresh the two nodes that the pods run on. Each is drained within the budget before it goes.');
    await this.rollkeeper.refreshNodes('asg/workers', { drainHook: 'drain' });
    await this.until((phase) => phase === 'Completed' && this.allRun('v3'), 'asg/workers');
    await this.rollkeeper.close();
  }

  private apply(...objects: object[]): Promise<void> {
    return this.sandbox.apply(NAMESPACE, ...objects);
  }

  private async edit(value: string, expected: Phase): Promise<void> {
    await this.apply(configMap('web', { GREETING: value }));
    await this.until((phase) => phase === expected && (expected !== 'Completed' || this.allRun(value)));
  }

  private pods(): string[] {
    const { pods, configs } = this.sandbox.kubelet;
    const draw = ({ uid, serving }: SandboxPod): string => {
      const value = configs.get(uid)?.['web/GREETING'] ?? '..';
      return serving ? `[${value}]` : `(${value})`;
    };
    return pods
      .list(NAMESPACE)
      .filter(({ terminating }) => !terminating)
      .map(draw);
  }

  private allRun(value: string): boolean {
    return this.pods().join('') === `[${value}]`.repeat(4);
  }

  private async until(
    isDone: (phase: Phase | undefined) => boolean | Promise<boolean>,
    target = 'deployment/web',
  ): Promise<void> {
    for (const deadline = Date.now() + 2 * MINUTE; Date.now() < deadline; await sleep(250)) {
      const rollout = await this.rollkeeper.status(target).catch(() => undefined);
      const now = { pods: this.pods().join(' '), status: rollout ? statusLine(rollout) : '' };
      const done = await isDone(rollout?.phase);
      if (now.pods !== this.shown.pods && !now.pods.includes('..')) say(`   pods: ${(this.shown.pods = now.pods)}`);
      if (now.status !== this.shown.status) say(`   ${(this.shown.status = now.status)}`);
      if (done) return;
    }
    throw new PlainError('The demo did not get to its next scene within two minutes.');
  }
}
