/** What makes the nodes. The workflow is the same for all, and so are the drain and the trial. */
import type { Entry } from '../../kube/refresh/register.js';
import type { GroupTask, RefreshPlan, Running } from '../../model/refresh/plan.js';
import type { RefreshRequest } from '../../model/refresh/request.js';
import type { State } from '../../model/status/status.js';
import type { RefreshDependencies } from './dependencies.js';

/** What a provider finds for a request. `settings` are the request's, over those of a resource's annotations. */
export type Found = Pick<RefreshPlan, 'account' | 'groups' | 'warnings'> & Pick<RefreshRequest, 'settings'>;

/** The group may be refreshed. */
export interface Clearance extends Pick<Running, 'joining' | 'trial'> {
  /** The id of its latest instance refresh, if it has had one. */
  newest?: string;
  /** Makes a start safe to send again, where the provider takes one. */
  token?: string;
}

export type Started = Omit<Running, 'drains'>;

/** A refresh that is ours, a reason why none was started, or no way to tell yet. */
export type Attempt = Started | { state: State } | { inDoubt: true };

export interface Orders {
  cancelled: boolean;
  /** Yolo, under the name that stored histories have. */
  rushed: boolean;
  pastBudgets?: boolean;
}

export interface Followed {
  state: State;
  running?: Running;
  warnings?: string[];
}

export interface Provider {
  /** Finds a request's groups and puts them in order. It changes nothing. */
  find(deps: RefreshDependencies, request: RefreshRequest): Promise<Found>;
  clear(deps: RefreshDependencies, task: GroupTask): Promise<Clearance | { state: State }>;
  /**
   * `inDoubt` says that an earlier start may have got through. `confirm` fails if this attempt no longer has the right
   * to send one.
   */
  start(
    deps: RefreshDependencies,
    task: GroupTask,
    clearance: Clearance,
    inDoubt: boolean,
    confirm: () => Promise<void>,
  ): Promise<Attempt>;
  /** One look at a refresh, which also takes whatever step is due. */
  follow(deps: RefreshDependencies, task: GroupTask, running: Running, orders: Orders): Promise<Followed>;
  /** Takes back what a refresh has added, however it has ended. False while that has to wait. */
  cleanUp(deps: RefreshDependencies, entry: Entry, isUnstarted?: boolean): Promise<boolean>;
}
