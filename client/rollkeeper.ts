import type { ObjectResult } from '../model/apply/result.js';
import { MINUTE } from '../model/duration.js';
import { PlainError, UsageError } from '../model/errors.js';
import type { Explanation } from '../model/inspect/explanation.js';
import type { Forecast } from '../model/inspect/forecast.js';
import { nameOf } from '../model/kube/object.js';
import type { Manifest } from '../model/manifest/objects.js';
import type { RefreshPlan } from '../model/refresh/plan.js';
import type { Gate, RequestOptions } from '../model/status/control.js';
import { command, type State } from '../model/status/status.js';
import { objectsQuery, PREVIEW_REFRESH, type Control } from '../workflows/contract.js';
import { Applier, DELETION, deletionOf, type ApplyOptions, type DeleteOptions } from './apply/applier.js';
import { forecastRestarts } from './apply/restarts.js';
import { awaitRestarts } from './apply/wait.js';
import { Connections, type RollkeeperOptions } from './connections.js';
import { freeze, unfreeze, type FreezeOptions } from './freeze.js';
import type { Plan } from './inspector.js';
import type { Migration } from './migration.js';
import { refreshRequest, type RefreshOptions } from './refresh/request.js';
import { TargetResolver } from './resolver.js';
import { readHistory, type HistoryEntry, type HistoryFilter } from './restart/history.js';
import { Release } from './restart/release.js';
import { previewRestart, startRestart, type RestartOptions } from './restart/restarter.js';
import { Waiter, type WaitOptions, type WaitResult } from './restart/waiter.js';
import {
  SourceRevisions,
  type DiffOptions,
  type SourceDiff,
  type SourceRevision,
  type Undo,
} from './rollback/revisions.js';
import { setup } from './setup.js';
import { AllNamespaces } from './stages/all-namespaces.js';
import { Steering } from './steering.js';
import type { Rollout } from './temporal/rollouts.js';
import { watchRollout } from './watch.js';

export type { RollkeeperOptions };

/**
 * Starts, watches and steers rollouts. A target is written as on the command line, `deployment/web`, or is a
 * workflow id. It connects to the cluster and to Temporal only when a call needs them.
 */
export class Rollkeeper {
  private readonly to: Connections;
  private readonly targets: TargetResolver;
  private readonly steering: Steering;

  constructor(options: RollkeeperOptions = {}) {
    this.to = new Connections(options);
    this.targets = new TargetResolver(this.to);
    this.steering = new Steering(this.to, this.targets);
  }

  get namespace(): string {
    return this.to.namespace;
  }

  setup(): Promise<string[]> {
    return setup(this.to.api, this.to.systemNamespace);
  }

  /** Restarts a workload, or the consumers of a ConfigMap or Secret, and returns their rollouts. */
  async restart(target: string, options: RestartOptions = {}): Promise<Rollout[]> {
    return startRestart(this.to, this.steering, await this.targets.subject(target), options);
  }

  /** What `restart` would do. */
  async previewRestart(target: string, options: RestartOptions = {}): Promise<Forecast[]> {
    return previewRestart(this.to, await this.targets.subject(target), options);
  }

  /** Refreshes the nodes of `asg/NAME`, `tag/KEY=VALUE`, `nodegroup/CLUSTER/NAME`, `nodepool/NAME` or a Giant Swarm resource. */
  async refreshNodes(target: string, options: RefreshOptions = {}): Promise<Rollout> {
    const request = refreshRequest(await this.targets.target(target), options);
    const rollouts = await this.to.rollouts();
    await rollouts.requireWorker();
    if (await rollouts.startRefresh(request, await this.steering.sign(options)))
      return this.steering.confirm(await this.targets.id(target), 'refresh');
    const watch = command('status', nameOf(request.target), request.target.namespace);
    throw new PlainError(`${target} is being refreshed already. Follow that with: ${watch} --watch`);
  }

  /** What `refreshNodes` would do. */
  async previewRefresh(target: string, options: RefreshOptions = {}): Promise<RefreshPlan> {
    const request = refreshRequest(await this.targets.target(target), options);
    const rollouts = await this.to.rollouts();
    const plan = await rollouts.ask<RefreshPlan | { state: State }>(PREVIEW_REFRESH, request, 2 * MINUTE);
    if ('state' in plan) throw new PlainError(plan.state.message.replace(/^Trying again/, 'Cannot refresh now'));
    return plan;
  }

  /** Starts a durable apply. Objects that name no namespace go into this client's. */
  async apply(manifests: readonly Manifest[], options: ApplyOptions): Promise<Rollout> {
    const id = await (await this.applier()).start(manifests, options, await this.steering.sign(options));
    return this.steering.confirm(id, 'apply');
  }

  /** Waits for the restarts that an apply has set off, given the `objects` that `applied` returned. */
  async waitForRestarts(objects: readonly ObjectResult[], options: WaitOptions = {}): Promise<WaitResult> {
    return awaitRestarts(await this.to.readers(), objects, options);
  }

  /** What `apply` would do to each object. */
  async previewApply(manifests: readonly Manifest[], options: ApplyOptions): Promise<ObjectResult[]> {
    return (await this.applier()).preview(manifests, options);
  }

  /** The pods that `apply` would restart, given the `objects` that `previewApply` returned. */
  async previewApplyRestarts(manifests: readonly Manifest[], objects: ObjectResult[]): Promise<Plan> {
    return forecastRestarts(this.to.api, await this.to.inspector(), { manifests, objects, namespace: this.namespace });
  }

  /** Starts to delete the objects of `apply/NAME`. */
  async delete(target: string, options: DeleteOptions = {}): Promise<Rollout> {
    const deletion = deletionOf(target, options);
    const id = await (await this.applier()).start(DELETION, deletion, await this.steering.sign(options));
    return this.steering.confirm(id, 'delete');
  }

  /** What `delete` would do to each object. */
  async previewDelete(target: string, options: DeleteOptions = {}): Promise<ObjectResult[]> {
    const deletion = deletionOf(target, options);
    return (await this.applier()).preview(DELETION, deletion);
  }

  /** What the latest apply of `apply/NAME` has done to each object so far. */
  async applied(target: string): Promise<ObjectResult[]> {
    const { id } = await this.status(target);
    return (await (await this.to.rollouts()).query(id, objectsQuery.name)) as ObjectResult[];
  }

  async plan(manifests: readonly Manifest[]): Promise<Plan> {
    return (await this.to.inspector()).plan(manifests, this.namespace);
  }

  async explain(target: string): Promise<Explanation> {
    const workload = await this.targets.workload(target);
    return (await this.to.inspector()).explain(workload);
  }

  /** What will become of each workload that Reloader's or Wave's annotations name. */
  async explainMigration({ allNamespaces = false } = {}): Promise<Migration> {
    return (await this.to.inspector()).migration(allNamespaces ? '' : this.namespace);
  }

  /** What needs a person comes first. A rollout that is a part of a change names that in `partOf`. */
  list({ allNamespaces = false } = {}): Promise<Rollout[]> {
    return this.steering.list(allNamespaces ? '' : this.namespace);
  }

  /** Shows and steers a whole staged change, or the rollouts of the namespaces whose labels fit the selector. */
  allNamespaces({ selector }: { selector?: string } = {}): AllNamespaces {
    return new AllNamespaces(this.to, this.targets, this.steering, selector);
  }

  /** Has the staged changes of a source go on without this client's namespace. */
  async skipNamespace(target: string, options: RequestOptions = {}): Promise<Rollout[]> {
    const subject = await this.targets.subject(target);
    if (!('source' in subject)) throw new UsageError('Name the source that has changed, such as configmap/app.');
    return this.to.stagedChanges.skipNamespace(subject.source, subject.namespace, await this.steering.sign(options));
  }

  status(target: string): Promise<Rollout> {
    return this.steering.status(target);
  }

  /** Yields the status now and at every change, until the rollout ends. */
  async *watch(target: string): AsyncGenerator<Rollout> {
    yield* watchRollout(await this.status(target), {
      status: (id) => this.status(id),
      version: async (id) => (await this.to.channel()).version?.(id),
    });
  }

  /**
   * Waits until the content that the cluster holds now is running and healthy: that of one source or workload, or
   * of those among some manifests.
   */
  async wait(what: string | readonly Manifest[], options: WaitOptions = {}): Promise<WaitResult> {
    if (typeof what === 'string')
      return new Waiter(await this.to.readers(), [await this.targets.subject(what)], options).wait();
    const release = new Release(this.to.api, what, this.namespace, options.allowDrift);
    return new Waiter(await this.to.readers(), await this.targets.subjectsAmong(what), options, { release }).wait();
  }

  /** The revisions that are kept of a ConfigMap or Secret, oldest first. */
  async revisions(target: string): Promise<SourceRevision[]> {
    return new SourceRevisions(this.to, target).list();
  }

  /** How a ConfigMap or Secret differs from its last good revision. */
  async diff(target: string, options: DiffOptions = {}): Promise<SourceDiff> {
    return new SourceRevisions(this.to, target).diff(options);
  }

  /** Restores the last good revision of a ConfigMap or Secret, or the one given. */
  async undo(target: string, { to }: { to?: number } = {}): Promise<Undo> {
    return new SourceRevisions(this.to, target).undo(to);
  }

  /** The latest pod rollouts, newest first: all of them, or those of one workload or source. */
  async history(target?: string, filter: HistoryFilter & { allNamespaces?: boolean } = {}): Promise<HistoryEntry[]> {
    const subject = target === undefined ? undefined : await this.targets.subject(target);
    return readHistory(this.to.api, filter.allNamespaces ? '' : this.namespace, subject, filter);
  }

  /** When the request can have no effect, the first of the rollout's `warnings` says so. */
  signal(target: string, control: Control, options: RequestOptions = {}): Promise<Rollout> {
    return this.steering.send(target, { ...options, control });
  }

  /** Lets a rollout past one gate. Its batches and health checks stay. */
  skip(gate: Gate, target: string, options: RequestOptions = {}): Promise<Rollout> {
    return this.steering.send(target, { ...options, control: 'skip', gate });
  }

  /** Holds new restarts, node refreshes and applies in the whole cluster. */
  async freeze(options: FreezeOptions): ReturnType<typeof freeze> {
    return freeze(this.to.api, options, await this.to.user());
  }

  unfreeze(): ReturnType<typeof unfreeze> {
    return unfreeze(this.to.api);
  }

  close(): Promise<void> {
    return this.to.close();
  }

  private async applier(): Promise<Applier> {
    const namespaces = { current: this.namespace, system: this.to.systemNamespace };
    return new Applier(this.to.api, await this.to.rollouts(), namespaces);
  }
}
