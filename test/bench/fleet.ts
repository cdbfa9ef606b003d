import { randomUUID } from 'node:crypto';
import { expect } from 'expect';
import pLimit from 'p-limit';
import pMap from 'p-map';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { pathOf, PODS, WORKLOADS } from '../../kube/resources.js';
import { eventually, sleep } from '../support/process.js';

/** Workloads of one size that share a ConfigMap, and the three ways to restart them. */
export class Fleet {
  /** By workload, the UIDs of the pods that serve. */
  serving = new Map();
  waiters = new Set();

  constructor(world, namespace, { kind = 'Deployment', count = 1, replicas, annotations }) {
    Object.assign(this, { world, sandbox: world.sandbox, namespace, kind, replicas, annotations });
    this.names = Array.from({ length: count }, (_, n) => `app-${n}`);
    for (const name of this.names) this.serving.set(name, new Map());
    this.sandbox.kubelet.pods.subscribe((pod, { after }) => {
      if (pod.namespace !== namespace) return;
      if (after?.serving) this.serving.get(pod.labels.app).set(pod.uid, pod);
      else if (this.serving.get(pod.labels.app).delete(pod.uid)) this.firstLossAt ??= performance.now();
      for (const waiter of this.waiters) if (waiter.name === pod.labels.app) waiter.check();
    });
  }

  async deploy() {
    this.space = await this.world.space({}, this.namespace);
    await this.edit();
    const make = (name) =>
      workload(this.kind, name, { replicas: this.replicas, annotations: this.annotations, config: 'shared' });
    await pMap(this.names, (name) => this.sandbox.apply(this.namespace, make(name)), { concurrency: 8 });
    await Promise.all(this.names.map((name) => this.replaced(name, [])));
    return this;
  }

  /** Resolves the instant that the workload is at full strength without any of these pods. */
  replaced(name, pods, replicas = this.replicas) {
    const serving = this.serving.get(name);
    return new Promise((resolve) => {
      const check = () => {
        if (serving.size < replicas || pods.some(({ uid }) => serving.has(uid))) return;
        this.waiters.delete(waiter);
        resolve();
      };
      const waiter = { name, check };
      this.waiters.add(waiter);
      check();
    });
  }

  edit() {
    return this.sandbox.apply(this.namespace, configMap('shared', { v: randomUUID() }));
  }

  /** Edits the config, has `restart` deal with each workload, and times that until every pod is new and ready. */
  async time(restart) {
    await this.rest();
    const old = new Map(this.names.map((name) => [name, [...this.serving.get(name).values()]]));
    this.firstLossAt = undefined;
    const start = performance.now();
    await this.edit();
    await Promise.all(this.names.flatMap((name) => [restart(name, old.get(name)), this.replaced(name, old.get(name))]));
    return { seconds: (performance.now() - start) / 1000, firstEviction: this.firstLossAt - start };
  }

  /** Leaves the restarts to whichever program is running. */
  followed() {
    return this.time(() => {});
  }

  /** The same first pods, the same halves and the same waits, with no check, no record and no recovery. */
  floor({ debounce, minReady, cap, canary }) {
    const evict = ({ namespace, name }) =>
      this.sandbox.api.transport.json({
        method: 'POST',
        path: `${pathOf(PODS, namespace, name)}/eviction`,
        body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } },
        timeout: 120_000,
      });
    const replace = (name, batch) => pMap(batch, evict, { concurrency: 16 }).then(() => this.replaced(name, batch));
    const inTurn = pLimit(cap);
    const canSurge = this.kind === 'Deployment';
    const begin = async (name, pod) => {
      await (canSurge ? this.release(name, pod) : replace(name, [pod]));
      await sleep(minReady);
    };
    let firstPod;
    return this.time(async (name, [first, ...rest]) => {
      await sleep(debounce);
      const half = (rest.length + 1) / 2;
      if (!canary)
        return inTurn(async () => {
          await replace(name, [first, ...rest.slice(0, half - 1)]);
          await sleep(minReady);
          await replace(name, rest.slice(half - 1));
        });
      const isCanary = firstPod === undefined;
      await (firstPod ??= begin(name, first));
      await inTurn(async () => {
        if (!isCanary) await begin(name, first);
        await replace(name, [...(canSurge ? [first] : []), ...rest.slice(0, half)]);
        await replace(name, rest.slice(half));
      });
    });
  }

  /** Has the ReplicaSet start a pod beside this one, and waits for that. */
  async release(name, pod) {
    await this.sandbox.api.merge(PODS, pod, {
      metadata: { labels: { 'pod-template-hash': null }, ownerReferences: [] },
    });
    await this.replaced(name, [], this.replicas + 1);
  }

  /** What `kubectl rollout restart` does, with the workload's default strategy. */
  native() {
    const at = WORKLOADS.find(({ kind }) => kind === this.kind);
    const body = { spec: { template: { metadata: { annotations: { restarted: randomUUID() } } } } };
    return this.time((name) => this.sandbox.api.merge(at, { namespace: this.namespace, name }, body));
  }

  /** Waits until the last run has left nothing going on. */
  async rest() {
    await eventually(async () => {
      expect(
        (
          await this.world.temporal.workflow.count(
            "ExecutionStatus = 'Running' AND WorkflowType NOT IN ('claim', 'slots')",
          )
        ).count,
      ).toBe(0);
      expect(this.sandbox.kubelet.pods.list(this.namespace)).toHaveLength(this.names.length * this.replicas);
    }, 300_000);
    await sleep(1500);
  }
}
