import { Context, log } from '@temporalio/activity';
import { ignore } from '../../kube/errors.js';
import { emitEvent, type Notice } from '../../kube/events.js';
import { NODE_POOLS, noteAttempt } from '../../kube/refresh/karpenter.js';
import { emitRefreshEvent, noticeOf, refreshables, removeAnnotations } from '../../kube/refresh/refreshables.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { nameOf } from '../../model/kube/object.js';
import { whyInvalid } from '../../model/policy/policy.js';
import { whyClosed } from '../../model/policy/windows.js';
import { attemptOn } from '../../model/refresh/nodepool.js';
import type { GroupTask, RefreshPlan, Running } from '../../model/refresh/plan.js';
import {
  ACCEPTED_ANNOTATION,
  isRefreshable,
  REFRESHABLE,
  REQUEST_ANNOTATIONS,
  type RefreshRequest,
} from '../../model/refresh/request.js';
import { phaseOf, type State } from '../../model/status/status.js';
import { confirmAttempt, heartbeating } from '../heartbeat.js';
import type { RefreshDependencies } from './dependencies.js';
import { failedToFollow, failedToStart } from './errors.js';
import { followGroup, planRefresh, providerOf, startGroup } from './procedure.js';
import type { Attempt, Clearance, Followed, Orders } from './provider.js';

export { awsClients, type RefreshFlags } from './dependencies.js';
export { tendGroup, type Tended } from './asg/terminations.js';
export { cleanUp } from './procedure.js';

export interface RefreshActivities {
  planRefresh(request: RefreshRequest): Promise<RefreshPlan | { state: State }>;
  /** `skip` is the command that skips them. */
  checkWindows(skip: string): Promise<{ state: State } | undefined>;
  clearGroup(task: GroupTask): Promise<Clearance | { state: State }>;
  startGroup(task: GroupTask, clearance: Clearance, inDoubt: boolean): Promise<Attempt>;
  followGroup(task: GroupTask, running: Running, orders: Orders): Promise<Followed>;
  /** Marks the resource, so that its annotation is not taken for a new request. */
  acceptRefresh(request: RefreshRequest): Promise<void>;
  reportRefresh(request: RefreshRequest, news: State | { warning: string }, id: string): Promise<void>;
  /** Returns the ending as it was told. */
  endRefresh(request: RefreshRequest, ending: State, id: string, duration: number): Promise<State>;
}

export function refreshActivities(deps: RefreshDependencies): RefreshActivities {
  const { api, meter } = deps;

  async function report({ target }: RefreshRequest, notice: Notice): Promise<void> {
    log[notice.type === 'Warning' ? 'warn' : 'info'](notice.message, {
      workload: nameOf(target),
      reason: notice.reason,
    });
    const pool = target.kind === 'nodepool' && (await api.get(NODE_POOLS, '', target.name).catch(ignore(403)));
    if (pool) await emitEvent(api, { ...NODE_POOLS, ...pool }, notice).catch(ignore(403));
    if (!isRefreshable(target.kind)) return;
    const object = await api.get(refreshables(target.kind), target.namespace, target.name).catch(ignore(403));
    if (object) await emitRefreshEvent(api, target.kind, object, notice).catch(ignore(403));
  }

  /** Keeps drift from starting again what has just failed, or was cancelled. */
  async function markPool(name: string, startedAt: number): Promise<void> {
    const pool = await api.get(NODE_POOLS, '', name).catch(ignore(403));
    if (pool?.refreshesOnDrift) await noteAttempt(api, name, attemptOn(pool, startedAt));
  }

  return {
    planRefresh: (request) => heartbeating(() => planRefresh(deps, request).catch(failedToStart)),
    async checkWindows(skip) {
      const policy = await readPolicy({ ...deps, reader: api });
      const state =
        whyInvalid(policy) ??
        (policy.yolo ? undefined : whyClosed(policy.windows, Date.now(), `Go ahead now with: ${skip}`));
      return state && { state };
    },
    clearGroup: (task) => heartbeating(() => providerOf(task.group.provider).clear(deps, task).catch(failedToStart)),
    startGroup(task, clearance, inDoubt) {
      // The attempt before a retry may have died with its Start under way.
      const isRetry = Context.current().info.attempt > 1;
      return heartbeating(() => startGroup(deps, task, clearance, inDoubt || isRetry, confirmAttempt));
    },
    followGroup: (task, running, orders) =>
      heartbeating(() => followGroup(deps, task, running, orders).catch(failedToFollow)),

    async acceptRefresh({ target }) {
      if (target.kind === 'nodepool') await markPool(target.name, Date.now());
      if (!isRefreshable(target.kind)) return;
      const annotations = { [ACCEPTED_ANNOTATION]: Context.current().info.workflowExecution?.workflowId };
      await api.merge(refreshables(target.kind), target, { metadata: { annotations } }).catch(ignore(404));
    },

    reportRefresh: (request, news, id) =>
      report(request, {
        id,
        ...('warning' in news
          ? { type: 'Warning', reason: 'InstanceRefreshAtRisk', message: news.warning }
          : noticeOf(news)),
      }),

    async endRefresh(request, ending, id, duration) {
      const { target, annotated } = request;
      const kind = isRefreshable(target.kind) ? target.kind : undefined;
      const told =
        kind && ending.reason === 'Refreshed'
          ? { ...ending, message: `Refreshed all ${REFRESHABLE[kind].nodes} instances.` }
          : ending;
      if (kind && annotated) {
        // After a retry, annotations without our mark belong to a new request.
        const object = await api.get(refreshables(kind), target.namespace, target.name);
        if (object?.wishes.accepted) await removeAnnotations(api, kind, object, REQUEST_ANNOTATIONS);
      }
      if (target.kind === 'nodepool') {
        if (phaseOf(ending.reason) === 'Completed') await noteAttempt(api, target.name, null);
        else if (!annotated) await markPool(target.name, Date.now() - duration);
      }
      await report(request, { ...noticeOf(told), id });
      meter.ended('refresh', told.reason, duration);
      return told;
    },
  };
}
