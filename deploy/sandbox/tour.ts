import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Rollkeeper, type Phase } from '../../client/index.js';
import { HISTORIES } from '../../kube/resources.js';
import { groupBy } from '../../model/collections.js';
import { PlainError } from '../../model/errors.js';
import { VERSIONED_LABEL } from '../../model/policy/versioning.js';
import { addNodePool, onPool } from './aws/node-pool.js';
import { Narrator, say } from './narrator.js';
import { budget, configMap, policy, workload } from './objects.js';
import type { Sandbox } from './sandbox.js';

export const NAMESPACE = 'shop';
const SERVICES = 20;
/** How many pods read each ConfigMap. */
const PODS = { web: 4, shared: SERVICES * 2 };
type Source = keyof typeof PODS;

/** The scenes of the demo. Each shows what the pods and the rollout really do, and fails if that is not what it said. */
export class Tour {
  private readonly rollkeeper: Rollkeeper;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly namespace = NAMESPACE,
  ) {
    const temporal = { address: sandbox.temporal.address, namespace: 'default', tls: false } as const;
    this.rollkeeper = new Rollkeeper({ kubeconfig: sandbox.controlPlane.kubeconfig, namespace, temporal });
  }

  async run(): Promise<void> {
    await this.sandbox.createNamespace(this.namespace);
    await this.showRollouts();
    await this.showRollback();
    await this.rollkeeper.close();
    await new Tour(this.sandbox, 'cart').showVersionedConfig();
  }

  private async showRollouts(): Promise<void> {
    const web = this.narrator('deployment/web', 'web');
    const allRun = (value: string): boolean => this.allRun('web', value);
    const edit = async (value: string, expected: Phase): Promise<void> => {
      await this.edit('web', value);
      await web.until((rollout) => rollout?.phase === expected && (expected !== 'Completed' || allRun(value)));
    };

    say('\n1. A Deployment of four pods reads a ConfigMap. [x] is a ready pod that started on x; (x) is not ready.');
    addNodePool(this.sandbox, 'workers', { size: 2 });
    await this.edit('web', 'v1');
    await this.apply(workload('Deployment', 'web', { readyAfter: '1500ms', pod: onPool('workers') }));
    await web.until(async () => allRun('v1') && (await this.sandbox.api.list(HISTORIES, this.namespace)).length > 0);

    say('\n2. Edit the ConfigMap: an extra pod tries it first, and then the pods are replaced half by half.');
    await edit('v2', 'Completed');

    say('\n3. A PodDisruptionBudget that spares no pod holds the next rollout.');
    await this.apply(budget('web', { minAvailable: 4 }));
    await edit('v3', 'Blocked');
    say('\n   Relax it, and the rollout goes on.');
    await this.apply(budget('web', { minAvailable: 2, unhealthyPodEvictionPolicy: 'AlwaysAllow' }));
    await web.until((rollout) => rollout?.phase === 'Completed' && allRun('v3'));

    say('\n4. A bad config costs no pod. Nothing has been configured for that.');
    await edit('crash', 'Halted');
    if (this.pods('web').filter((pod) => pod === '[v3]').length < PODS.web)
      throw new PlainError('The bad edit should have cost no pod.');
    say('\n   Put the old value back: the extra pod goes, and no other.');
    await edit('v3', 'Completed');

    say('\n5. Refresh the two nodes that the pods run on. Each is drained, and goes once its pods work elsewhere.');
    await this.rollkeeper.refreshNodes('asg/workers');
    await this.narrator('asg/workers', 'web').until((rollout) => rollout?.phase === 'Completed' && allRun('v3'));
  }

  private async showRollback(): Promise<void> {
    const allRun = (): boolean => this.allRun('shared', 'v1');
    const uids = (): string[] => this.sandbox.kubelet.pods.list(this.namespace).map(({ uid }) => uid);
    const change = this.narrator('configmap/shared', 'shared');

    say(`\n6. Switch on automatic rollback. ${SERVICES} Deployments of two pods share one ConfigMap.`);
    await this.apply(policy('careful', { rollback: 'Auto' }));
    await this.edit('shared', 'v1');
    for (let n = 1; n <= SERVICES; n++)
      await this.apply(workload('Deployment', `service-${n}`, { replicas: 2, config: 'shared' }));
    await change.until(
      async () => allRun() && (await this.rollkeeper.revisions('configmap/shared')).some(({ lastGood }) => lastGood),
    );

    say('\n   Someone makes a bad edit, and goes to bed.');
    const [before, began] = [uids(), Date.now()];
    await this.edit('shared', 'crash');
    await change.until((rollout) => rollout?.reason === 'RolledBack' && allRun());
    const lost = before.filter((uid) => !uids().includes(uid)).length;
    say(`   That cost ${lost} of ${PODS.shared} pods, and was over in ${Math.round((Date.now() - began) / 1000)} s.`);
    if (lost > 0) throw new PlainError('The bad edit should have cost no pod.');

    say('\n   A GitOps tool puts the same edit back. No pod is touched for it.');
    await this.edit('shared', 'crash');
    await change.until((rollout) => rollout?.reason === 'KnownBad' && rollout.progress.total === SERVICES && allRun());
    say('\n   The commit is reverted.');
    await this.edit('shared', 'v1');
    await change.until((rollout) => rollout?.phase === 'Completed' && allRun());
    await this.show('history', 'configmap/shared', '--revisions', '-n', this.namespace);
  }

  private async showVersionedConfig(): Promise<void> {
    const change = this.narrator('configmap/web', 'web');
    const serving = (): number => this.pods('web').filter((pod) => pod === '[v1]').length;
    const deploy = (replicas: number): Promise<void> => this.apply(workload('Deployment', 'web', { replicas }));

    say(
      `\n7. The namespace ${this.namespace} has versioned config. Its pods read copies of the last content that passed.`,
    );
    await this.sandbox.createNamespace(this.namespace, { labels: { [VERSIONED_LABEL]: 'true' } });
    await this.edit('web', 'v1');
    await deploy(PODS.web);
    await change.until(async () => (await this.rollkeeper.revisions('configmap/web')).some(({ lastGood }) => lastGood));
    say('\n   A bad edit is withdrawn, and the ConfigMap is left as Git has it.');
    await this.edit('web', 'crash');
    await change.until((rollout) => rollout?.reason === 'RolledBack' && this.allRun('web', 'v1'));
    say('\n   The ConfigMap still says "crash". A scale-up to six brings good pods all the same.');
    await deploy(6);
    await change.until(() => serving() === 6);
    await this.show('diff', 'configmap/web', '-n', this.namespace);
    await this.rollkeeper.close();
  }

  private async show(...args: string[]): Promise<void> {
    const [program = '', ...main] = this.sandbox.cli;
    const { stdout } = await promisify(execFile)(program, [...main, ...args], { env: this.sandbox.env });
    say(`\n   $ rollkeeper ${args.join(' ')}\n${stdout.trimEnd().replace(/^/gm, '   ')}`);
  }

  private apply(object: object): Promise<void> {
    return this.sandbox.apply(this.namespace, object);
  }

  private edit(source: Source, value: string): Promise<void> {
    return this.apply(configMap(source, { GREETING: value }));
  }

  /** The pods that have started on this ConfigMap. */
  private pods(source: Source): string[] {
    const { pods, configs } = this.sandbox.kubelet;
    return pods.list(this.namespace).flatMap(({ uid, serving, terminating }) => {
      const isOurs = (name: string): boolean => name === `${source}/GREETING` || name.includes(`-snapshot-${source}-`);
      const [, value] = Object.entries(configs.get(uid) ?? {}).find(([name]) => isOurs(name)) ?? [];
      return terminating || value === undefined ? [] : serving ? `[${value}]` : `(${value})`;
    });
  }

  private allRun(source: Source, value: string): boolean {
    return this.pods(source).join('') === `[${value}]`.repeat(PODS[source]);
  }

  /** It leaves out the moments in which a pod has gone and its replacement has yet to start. */
  private narrator(target: string, source: Source): Narrator {
    return new Narrator(this.rollkeeper, target, () => {
      const pods = this.pods(source);
      return pods.length >= PODS[source] ? draw(pods) : undefined;
    });
  }
}

function draw(pods: string[]): string {
  const sorted = pods.toSorted().reverse();
  if (pods.length <= PODS.web + 1) return sorted.join(' ');
  return [...groupBy(sorted, (pod) => pod)].map(([pod, { length }]) => `${length} x ${pod}`).join(', ');
}
