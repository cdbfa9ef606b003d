import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1ConfigMap, V1Pod } from '@kubernetes/client-node';
import type { Api } from '../../kube/api.js';
import { hasCode, ignore } from '../../kube/errors.js';
import { emitEvent } from '../../kube/events.js';
import { Informer } from '../../kube/informer.js';
import { CONFIG_MAPS, NODES, pathOf, PODS, type Resource } from '../../kube/resources.js';
import { MINUTE, parseDuration, SECOND } from '../../model/duration.js';
import { formatTime } from '../../model/text.js';
import type { Config } from './kubelet/config.js';
import type { Health } from './kubelet/container.js';
import { PodWorker, type Server, type Timing } from './kubelet/pod-worker.js';

/** On a pod: how long it takes to get ready. A Job's pod ends when others would get ready. */
export const READY_AFTER = 'sandbox.rollkeeper.io/ready-after';

/** On a Node: its image. On `ami-crashing-web` the pods labelled `app: web` crash, and on `ami-unready-web` are not Ready. */
export const IMAGE = 'sandbox.rollkeeper.io/image';

/** What a kubelet and a cloud put on every node, and other people's manifests select by. */
const NODE_LABELS = {
  'kubernetes.io/os': 'linux',
  'kubernetes.io/arch': 'amd64',
  'node.kubernetes.io/instance-type': 'sandbox',
  'topology.kubernetes.io/region': 'eu-west-1',
  'topology.kubernetes.io/zone': 'eu-west-1a',
};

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
 * Stands in for the kubelets of the nodes that it adds. It runs no container, but takes pods through the states
 * that a real kubelet would. `npm run test:node` holds the two against each other.
 */
export class Kubelet implements Timing {
  readonly pods: Informer<SandboxPod>;
  /** By UID, what each pod's containers read at their latest starts. */
  readonly configs = new Map<string, Config>();
  /** By UID, what was last reported of each pod. The API server may not have heard it yet. */
  readonly health = new Map<string, 'ready' | 'unready'>();
  readyAfter = 200;
  backOff = 10 * SECOND;
  syncFrequency = MINUTE;
  /** By name, the images of the nodes that it runs. */
  readonly nodes = new Map<string, string | undefined>();
  private readonly workers = new Map<string, PodWorker>();
  /** By node and path, the immutable sources that have been fetched, with the UIDs of the pods that refer to them. */
  private readonly immutable = new Map<string, { source: V1ConfigMap; pods: Set<string> }>();
  private readonly terminating = new Set<string>();
  private readonly stopping = new AbortController();

  constructor(private readonly api: Api) {
    setMaxListeners(0, this.stopping.signal);
    this.pods = new Informer(api, SANDBOX_PODS, [''], { timeout: MINUTE, onError: () => undefined });
    this.pods.subscribe((_, { before, after }) => {
      if (before && before.uid !== after?.uid) this.forget(before);
      if (!after || !this.nodes.has(after.node ?? '')) return;
      this.sync(after, before).catch((error: unknown) => {
        if (!this.stopping.signal.aborted) throw error;
      });
    });
  }

  start(): Promise<void> {
    return this.pods.start(this.stopping.signal);
  }

  stop(): void {
    this.stopping.abort();
    for (const worker of this.workers.values()) worker.abandon();
  }

  /** `spec` and `labels` go into the Node as they are. */
  async addNode(
    name: string,
    {
      spec = {},
      labels = {},
    }: { spec?: { providerID?: string; taints?: object[] }; labels?: Record<string, string | undefined> } = {},
  ): Promise<void> {
    this.nodes.set(name, labels[IMAGE]);
    const room = { cpu: '1000', memory: '1000Gi', pods: '10000' };
    const status = {
      capacity: room,
      allocatable: room,
      nodeInfo: { osImage: labels[IMAGE] },
      conditions: [{ type: 'Ready', status: 'True' }],
    };
    await this.api
      .create(NODES, '', {
        metadata: { name, labels: { ...NODE_LABELS, 'kubernetes.io/hostname': name, ...labels } },
        spec,
        status,
      })
      .catch(ignore(409));
    // Admission taints a new node as not ready.
    await this.api.merge(NODES, { namespace: '', name }, { spec: { taints: spec.taints ?? null } });
  }

  /** Does what the node controller does when a kubelet falls silent. Pods there never finish terminating. */
  async killNode(name: string): Promise<void> {
    this.nodes.delete(name);
    const node = { namespace: '', name };
    await this.api.merge(NODES, node, { spec: { unschedulable: true } });
    await this.api.merge(NODES, node, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }, 'status');
    const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: formatTime(Date.now()) }];
    for (const pod of this.pods.list().filter((one) => one.node === name)) {
      this.forget(pod);
      this.health.set(pod.uid, 'unready');
      await this.serverFor(pod).patchStatus({ conditions });
    }
  }

  /** From now on, the pod's app behaves so, whatever its config says. */
  async setHealth(pod: SandboxPod, health: Health): Promise<void> {
    const worker = this.workerOf(pod);
    for (const container of worker.containers) container.force(health);
    await worker.report();
  }

  /** Kills the process of one container, or of each, and so has it restarted in place. */
  killContainer(pod: SandboxPod, name?: string): void {
    for (const container of this.workerOf(pod).containers)
      if (container.spec.name === (name ?? container.spec.name)) container.kill();
  }

  /** What the pod's mounted files hold now, by `NAME/KEY`. */
  files(pod: SandboxPod): Config {
    return this.workerOf(pod).files;
  }

  private workerOf({ uid, name }: SandboxPod): PodWorker {
    const worker = this.workers.get(uid);
    if (!worker) throw new Error(`The stand-in kubelet does not run ${name}`);
    return worker;
  }

  private async sync(pod: SandboxPod, before: SandboxPod | undefined): Promise<void> {
    const known = this.workers.get(pod.uid);
    const worker = known ?? this.admit(pod);
    const annotations = [pod, before].map((one) => JSON.stringify(one?.raw.metadata?.annotations));
    if (pod.terminating) {
      if (this.terminating.has(pod.uid)) return;
      this.terminating.add(pod.uid);
      await worker.terminate(this.stopping.signal);
    } else if (!known) await worker.run();
    // A real kubelet renews a pod's files when the pod is edited too.
    else if (annotations[0] !== annotations[1]) await worker.syncVolumes();
  }

  private admit(pod: SandboxPod): PodWorker {
    const { uid, raw } = pod;
    const annotated = raw.metadata?.annotations?.[READY_AFTER];
    const readyAfter = annotated === undefined ? this.readyAfter : parseDuration(annotated);
    const timing = { readyAfter, backOff: this.backOff, syncFrequency: this.syncFrequency };
    const worker: PodWorker = new PodWorker(raw.spec ?? { containers: [] }, this.serverFor(pod), timing, () => {
      const { config, isReady } = worker;
      if (config) this.configs.set(uid, config);
      this.health.set(uid, isReady ? 'ready' : 'unready');
    });
    const [, health, app] = /^ami-(crashing|unready)-(.+)$/.exec(this.nodes.get(pod.node ?? '') ?? '') ?? [];
    if (health && app === pod.labels.app) for (const container of worker.containers) container.force(health as Health);
    this.workers.set(uid, worker);
    return worker;
  }

  private forget({ uid }: SandboxPod): void {
    this.workers.get(uid)?.abandon();
    this.workers.delete(uid);
    this.terminating.delete(uid);
    for (const [key, { pods }] of this.immutable) if (pods.delete(uid) && pods.size === 0) this.immutable.delete(key);
  }

  /** A kubelet asks for an immutable source only once, and keeps it while any of its pods refers to that name. */
  private async fetch({ node, uid }: SandboxPod, path: string): Promise<V1ConfigMap | undefined> {
    const key = `${node} ${path}`;
    const source =
      this.immutable.get(key)?.source ??
      (await this.persist(() => this.api.transport.json({ method: 'GET', path }) as Promise<V1ConfigMap>));
    if (source?.immutable && this.workers.has(uid))
      this.immutable.set(key, { source, pods: (this.immutable.get(key)?.pods ?? new Set<string>()).add(uid) });
    return source;
  }

  private serverFor(sandboxPod: SandboxPod): Server {
    const { namespace, name, uid } = sandboxPod;
    const { api } = this;
    const pod = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
    const now = { gracePeriodSeconds: 0, preconditions: { uid } };
    return {
      fetch: (plural, source) => this.fetch(sandboxPod, pathOf({ ...CONFIG_MAPS, plural }, namespace, source)),
      patchStatus: (status) => this.persist(() => api.merge(PODS, pod, { metadata: { uid }, status }, 'status')),
      warn: (reason, message) =>
        this.persist(() => emitEvent(api, pod, { type: 'Warning', reason, message, component: 'kubelet' })),
      delete: () => this.persist(() => api.delete(PODS, pod, now)),
    };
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
