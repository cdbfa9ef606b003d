import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api } from '../kube/api.js';
import type { ClusterOptions } from '../kube/config.js';
import { WORKLOADS } from '../kube/resources.js';
import type { ObjectResult } from '../model/apply/result.js';
import { MINUTE, SECOND } from '../model/duration.js';
import { PlainError, UsageError } from '../model/errors.js';
import { knownKind } from '../model/kinds.js';
import type { Manifest } from '../model/manifest/objects.js';
import { nameOf } from '../model/object.js';
import { isSourceId } from '../model/reference.js';
import type { RefreshPlan } from '../model/refresh/plan.js';
import type { Explanation } from '../model/restart/explanation.js';
import type { Forecast } from '../model/restart/forecast.js';
import { command, isOver, type State } from '../model/status.js';
import type { WorkloadRef } from '../model/workload.js';
import { objectsQuery, PREVIEW_REFRESH, type Control } from '../workflows/contract.js';
import { Applier, type ApplyOptions } from './applier.js';
import { DEFAULT_CLUSTER, DEFAULT_SYSTEM_NAMESPACE, parseLabel } from './defaults.js';
import { Inspector, type Plan } from './inspector.js';
import { refreshRequest, sortTags, type RefreshOptions } from './refresh-request.js';
import { NoWorkerError, Rollouts, type Rollout } from './rollouts.js';
import { setup } from './setup.js';
import { hasNamespace, splitTarget, workflowTypeOf, type Target } from './target.js';
import { connectTemporal, temporalOptions, type TemporalOptions } from './temporal.js';

export interface RollkeeperOptions extends ClusterOptions {
  /** Defaults to that of the kubeconfig's context. */
  namespace?: string;
  /** The worker's `--cluster`. */
  cluster?: string;
  systemNamespace?: string;
  /** Defaults to what the `TEMPORAL_*` variables say. */
  temporal?: TemporalOptions;
}

const POLL = 250;
/** A rollout outlives its worker, so a watch sits out a restart of the worker or of Temporal. */
const OUTAGE = 30 * SECOND;

/**
 * Starts, watches and steers rollouts. A target is written as on the command line, `deployment/web`, or is a
 * workflow id. It connects to the cluster and to Temporal only when a call needs them.
 */
export class Rollkeeper {
  private kube?: Api;
  private temporal?: Promise<Rollouts>;

  constructor(private readonly options: RollkeeperOptions = {}) {}

  get namespace(): string {
    return this.options.namespace ?? this.api.transport.namespace;
  }

  setup(): Promise<string[]> {
    return setup(this.api, this.systemNamespace);
  }

  /** Restarts a workload, or the consumers of a ConfigMap or Secret, and returns their rollouts. */
  async restart(target: string, { yolo = false } = {}): Promise<Rollout[]> {
    const workloads = await this.restartable(target);
    for (const workload of workloads) {
      const {
        pods,
        excluded: [first],
      } = await this.inspector.forecastRestart(workload, yolo);
      if (first && pods.length === 0)
        throw new PlainError(`No pod of ${nameOf(workload)} may be restarted: ${first.why}.`);
    }
    const rollouts = await this.rollouts();
    await rollouts.requireWorker();
    const ids: string[] = [];
    for (const workload of workloads) ids.push(await rollouts.startRestart(workload, { id: randomUUID(), yolo }));
    const source = nameOf(await this.target(target));
    if (isSourceId(source)) await rollouts.joinChange(this.namespace, source, workloads);
    return Promise.all(ids.map((id) => this.confirm(id, 'restart')));
  }

  /** What `restart` would do. */
  async previewRestart(target: string, { yolo = false } = {}): Promise<Forecast[]> {
    return Promise.all(
      (await this.restartable(target)).map((workload) => this.inspector.forecastRestart(workload, yolo)),
    );
  }

  /** Refreshes the nodes of `asg/NAME`, `tag/KEY=VALUE` or one of Giant Swarm's AWS resources. */
  async refreshNodes(target: string, options: RefreshOptions = {}): Promise<Rollout> {
    const request = refreshRequest(await this.target(target), options);
    const rollouts = await this.rollouts();
    await rollouts.requireWorker();
    if (await rollouts.startRefresh(request)) return this.confirm(await this.idOf(target), 'refresh');
    const watch = command('status', nameOf(request.target), request.target.namespace);
    throw new PlainError(`${target} is being refreshed already. Follow that with: ${watch} --watch`);
  }

  /** What `refreshNodes` would do. */
  async previewRefresh(target: string, options: RefreshOptions = {}): Promise<RefreshPlan> {
    const request = refreshRequest(await this.target(target), options);
    const plan = await (
      await this.rollouts()
    ).ask<RefreshPlan | { state: State }>(PREVIEW_REFRESH, request, 2 * MINUTE);
    if ('state' in plan) throw new PlainError(plan.state.message.replace(/^Trying again/, 'Cannot refresh now'));
    return plan;
  }

  /** Starts a durable apply. Objects that name no namespace go into this client's. */
  async apply(manifests: readonly Manifest[], options: ApplyOptions): Promise<Rollout> {
    return this.confirm(await (await this.applier()).start(manifests, options), 'apply');
  }

  /** What `apply` would do to each object. */
  async previewApply(manifests: readonly Manifest[], options: ApplyOptions): Promise<ObjectResult[]> {
    return (await this.applier()).preview(manifests, options);
  }

  /** What the latest apply of `apply/NAME` has done to each object so far. */
  async applied(target: string): Promise<ObjectResult[]> {
    const { id } = await this.status(target);
    return (await (await this.rollouts()).query(id, objectsQuery.name)) as ObjectResult[];
  }

  plan(manifests: readonly Manifest[]): Promise<Plan> {
    return this.inspector.plan(manifests, this.namespace);
  }

  async explain(target: string): Promise<Explanation> {
    return this.inspector.explain(await this.workload(target));
  }

  async list({ allNamespaces = false } = {}): Promise<Rollout[]> {
    return (await this.rollouts()).list(allNamespaces ? '' : this.namespace);
  }

  async status(target: string): Promise<Rollout> {
    const id = await this.idOf(target);
    const rollout = await (await this.rollouts()).status(id);
    if (rollout) return rollout;
    const namespace = id.split(':')[2];
    throw new PlainError(
      `There is no rollout of ${target}${namespace ? ` in namespace ${namespace}` : ''}. See them all with: rollkeeper list -A`,
    );
  }

  /** Yields the status now and at every change, until the rollout ends. */
  async *watch(target: string): AsyncGenerator<Rollout> {
    let last = await this.status(target);
    yield last;
    for (let heardAt = Date.now(); !isOver(last.phase);) {
      await sleep(POLL);
      const next = await this.status(last.id).catch((error: unknown) => {
        if (Date.now() - heardAt > OUTAGE) throw error;
      });
      if (!next) continue;
      heardAt = Date.now();
      if (JSON.stringify(next) !== JSON.stringify(last)) yield (last = next);
    }
  }

  async signal(target: string, control: Control): Promise<Rollout> {
    const id = await this.idOf(target);
    if (await (await this.rollouts()).signal(id, control)) return this.confirm(id, control);
    const { phase } = await this.status(target);
    throw new PlainError(`The rollout of ${target} has already ended (${phase}), so ${control} does nothing.`);
  }

  async close(): Promise<void> {
    this.kube?.transport.close();
    await this.temporal?.then(
      ({ temporal }) => temporal.connection.close(),
      () => undefined,
    );
  }

  private get api(): Api {
    return (this.kube ??= Api.open({ ...this.options, patience: 8 * SECOND }));
  }

  private get systemNamespace(): string {
    return this.options.systemNamespace ?? DEFAULT_SYSTEM_NAMESPACE;
  }

  private get inspector(): Inspector {
    return new Inspector(this.api, this.systemNamespace);
  }

  private async applier(): Promise<Applier> {
    return new Applier(this.api, await this.rollouts(), { current: this.namespace, system: this.systemNamespace });
  }

  private rollouts(): Promise<Rollouts> {
    const cluster = parseLabel(this.options.cluster ?? DEFAULT_CLUSTER);
    return (this.temporal ??= connectTemporal(this.options.temporal ?? temporalOptions()).then(
      (client) => new Rollouts(client, cluster),
    ));
  }

  /** Temporal takes a request whether or not a worker is there to act on it. */
  private async confirm(id: string, request: string): Promise<Rollout> {
    try {
      return await this.status(id);
    } catch (error) {
      if (!(error instanceof NoWorkerError)) throw error;
      throw new NoWorkerError(`The ${request} is stored and takes effect when a worker runs. ${error.message}`);
    }
  }

  private async idOf(text: string): Promise<string> {
    if (/^[^/]+:/.test(text)) return text;
    const target = await this.target(text);
    return (await this.rollouts()).idOf(workflowTypeOf(target), target);
  }

  private async target(text: string): Promise<Target> {
    const { kind: spelling, name } = splitTarget(text);
    const kind = knownKind(spelling) ?? (await this.workload(text)).kind.toLowerCase();
    return { kind, name: kind === 'tag' ? sortTags(name) : name, namespace: hasNamespace(kind) ? this.namespace : '' };
  }

  private async workload(text: string): Promise<WorkloadRef> {
    const { kind, name } = splitTarget(text);
    const found =
      WORKLOADS.find((one) => one.kind.toLowerCase() === knownKind(kind)) ?? (await this.api.discovery.resolve(kind));
    if (!found) throw new UsageError(`The cluster has no kind "${kind}". Name a workload, such as deployment/web.`);
    if (!found.namespaced || (found.apiVersion === 'v1' && found.kind !== 'ReplicationController')) {
      throw new UsageError(`A ${found.kind} is not a workload. Name one such as deployment/web.`);
    }
    return { apiVersion: found.apiVersion, kind: found.kind, namespace: this.namespace, name };
  }

  private async restartable(text: string): Promise<WorkloadRef[]> {
    const target = await this.target(text);
    const source = nameOf(target);
    if (!isSourceId(source)) return [await this.workload(text)];
    const followers = await this.inspector.followers(target.namespace, source);
    if (followers.length > 0) return followers;
    throw new PlainError(`No workload in namespace ${target.namespace} follows ${source}.`);
  }
}
