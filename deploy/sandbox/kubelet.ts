import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1ConfigMap, V1Pod } from '@kubernetes/client-node';
import type { Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { Informer } from '../../kube/informer.js';
import { CONFIG_MAPS, NODES, pathOf, PODS, type Resource } from '../../kube/resources.js';
import { MINUTE, parseDuration } from '../../model/duration.js';
import { formatTime } from '../../model/text.js';
import { readConfig } from './pod-config.js';

/** On a pod: how long it takes to get ready, and to stop. A Job's pod ends when others would get ready. */
export const READY_AFTER = 'sandbox.rollkeeper.io/ready-after';
export const STOP_AFTER = 'sandbox.rollkeeper.io/stop-after';

export interface SandboxPod {
  namespace: string;
  name: string;
  uid: string;
  labels: Record<string, string>;
  node?: string;
  terminating: boolean;
  /** Ready, and not terminating. */
  serving: boolean;
  raw: V1Pod;
}

export type Health = 'ready' | 'unready' | 'crashing' | 'unstarted' | 'succeeded' | 'failed';

const SANDBOX_PODS: Resource<SandboxPod> = {
  ...PODS,
  parse(object) {
    const raw = object as V1Pod;
    const { namespace = '', name = '', uid = '', labels = {}, deletionTimestamp } = raw.metadata ?? {};
    const isReady = raw.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
    delete raw.metadata?.managedFields;
    const terminating = deletionTimestamp !== undefined;
    return {
      namespace,
      name,
      uid,
      labels,
      node: raw.spec?.nodeName,
      terminating,
      serving: isReady && !terminating,
      raw,
    };
  },
};

/**
 * Stands in for the kubelets of all nodes. It runs no container: a pod reads its config once, at its start,
 * and gets ready after a while. It stays unready if a value is `broken`, and crash-loops if one is `crash`.
 */
export class Kubelet {
  readonly pods: Informer<SandboxPod>;
  /** By UID, what each pod read when it started. */
  readonly configs = new Map<string, Record<string, string>>();
  /** By UID, what was last reported of each pod. The API server may not have heard it yet. */
  readonly health = new Map<string, Health>();
  readyAfter = 200;
  private readonly handled = new Set<string>();
  private readonly dead = new Set<string>();
  private readonly stopping = new AbortController();

  constructor(private readonly api: Api) {
    setMaxListeners(0, this.stopping.signal);
    this.pods = new Informer(api, SANDBOX_PODS, [''], { timeout: MINUTE, onError: () => undefined });
    this.pods.subscribe((pod, { after }) => {
      const task = `${pod.uid} ${pod.terminating ? 'stop' : 'start'}`;
      if (!after || !pod.node || this.dead.has(pod.node) || this.handled.has(task)) return;
      this.handled.add(task);
      (pod.terminating ? this.stopPod(pod) : this.startPod(pod)).catch((error: unknown) => {
        if (!this.stopping.signal.aborted) throw error;
      });
    });
  }

  start(): Promise<void> {
    return this.pods.start(this.stopping.signal);
  }

  stop(): void {
    this.stopping.abort();
  }

  /** `spec` and `labels` go into the Node as they are. */
  async addNode(
    name: string,
    { spec = {}, labels = {} }: { spec?: { providerID?: string; taints?: object[] }; labels?: object } = {},
  ): Promise<void> {
    const room = { cpu: '1000', memory: '1000Gi', pods: '10000' };
    const status = { capacity: room, allocatable: room, conditions: [{ type: 'Ready', status: 'True' }] };
    await this.api.create(NODES, '', {
      metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
      spec,
      status,
    });
    // Admission taints a new node as not ready.
    await this.api.merge(NODES, { namespace: '', name }, { spec: { taints: spec.taints ?? null } });
  }

  /** Does what the node controller does when a kubelet falls silent. Pods there never finish terminating. */
  async killNode(name: string): Promise<void> {
    this.dead.add(name);
    const node = { namespace: '', name };
    await this.api.merge(NODES, node, { spec: { unschedulable: true } });
    await this.api.merge(NODES, node, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }, 'status');
    for (const pod of this.pods.list()) if (pod.node === name) await this.setHealth(pod, 'unready');
  }

  async setHealth(pod: SandboxPod, health: Health): Promise<void> {
    this.health.set(pod.uid, health);
    const now = formatTime(Date.now());
    const ready = health === 'ready';
    const waiting = { crashing: 'CrashLoopBackOff', unstarted: 'CreateContainerConfigError' }[health as string];
    const ended = { succeeded: 'Succeeded', failed: 'Failed' }[health as string];
    const state = waiting
      ? { waiting: { reason: waiting } }
      : ended
        ? { terminated: { exitCode: Number(health === 'failed') } }
        : { running: { startedAt: now } };
    const restartCount = health === 'crashing' ? 3 : 0;
    const status = {
      phase: ended ?? (health === 'unstarted' ? 'Pending' : 'Running'),
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: now }],
      containerStatuses: pod.raw.spec?.containers.map(({ name, image }) => ({
        name,
        image,
        imageID: '',
        ready,
        restartCount,
        state,
      })),
    };
    await this.persist(() => this.api.merge(PODS, pod, { metadata: { uid: pod.uid }, status }, 'status'));
  }

  private async startPod(pod: SandboxPod): Promise<void> {
    const { spec = { containers: [] } } = pod.raw;
    const fetch = (plural: string, name: string): Promise<V1ConfigMap | undefined> =>
      this.persist(
        () =>
          this.api.transport.json({
            method: 'GET',
            path: pathOf({ ...CONFIG_MAPS, plural }, pod.namespace, name),
          }) as Promise<V1ConfigMap>,
      );
    let config = await readConfig(spec, fetch);
    if (!config) await this.setHealth(pod, 'unstarted');
    for (; !config; config = await readConfig(spec, fetch)) if (!(await this.wait(pod, 300))) return;

    this.configs.set(pod.uid, config);
    const values = Object.values(config);
    const readyIn = this.wait(pod, this.delay(pod, READY_AFTER) ?? this.readyAfter);
    await Promise.all([this.setHealth(pod, 'unready'), readyIn]);
    if (!(await readyIn)) return;
    const isBroken = values.includes('broken');
    if (spec.restartPolicy !== 'Always') await this.setHealth(pod, isBroken ? 'failed' : 'succeeded');
    else if (values.includes('crash')) await this.setHealth(pod, 'crashing');
    else if (!isBroken) await this.setHealth(pod, 'ready');
  }

  private async stopPod(pod: SandboxPod): Promise<void> {
    await this.wait(pod, this.delay(pod, STOP_AFTER) ?? 0);
    const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.uid } };
    await this.persist(() =>
      this.api.transport.json({ method: 'DELETE', path: pathOf(PODS, pod.namespace, pod.name), body }),
    );
  }

  private delay({ raw }: SandboxPod, annotation: string): number | undefined {
    const text = raw.metadata?.annotations?.[annotation];
    return text === undefined ? undefined : parseDuration(text);
  }

  /** True if the pod still runs afterwards. */
  private async wait({ namespace, name, uid, node = '' }: SandboxPod, time: number): Promise<boolean> {
    if (time > 0) await sleep(time, undefined, { signal: this.stopping.signal });
    const pod = this.pods.get(namespace, name);
    return pod?.uid === uid && !pod.terminating && !this.dead.has(node);
  }

  /** Sits out a restart of the API server. Nothing comes back when the object is gone or has been replaced. */
  private async persist<T>(request: () => Promise<T>): Promise<T | undefined> {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (hasCode(error, 404, 409, 422)) return undefined;
        await sleep(200, undefined, { signal: this.stopping.signal });
      }
    }
  }
}
