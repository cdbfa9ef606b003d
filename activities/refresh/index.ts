import { Context, log } from '@temporalio/activity';
import { ignore } from '../../kube/errors.js';
import type { Notice } from '../../kube/events.js';
import { nameOf } from '../../model/object.js';
import { whyInvalid } from '../../model/policy.js';
import type { GroupTask, RefreshPlan, Running } from '../../model/refresh/plan.js';
import {
  ACCEPTED_ANNOTATION,
  isRefreshable,
  REFRESHABLE,
  REQUEST_ANNOTATIONS,
  type RefreshRequest,
} from '../../model/refresh/request.js';
import type { State } from '../../model/status.js';
import { whyClosed } from '../../model/windows.js';
import { heartbeating } from '../heartbeat.js';
import { readPolicy } from '../restart/look.js';
import { followGroup, type Orders, type Sighting } from './follow.js';
import { planRefresh } from './plan.js';
import { clearGroup, startGroup, type Attempt, type Clearance } from './start.js';
import { noticeOf, refreshables, removeAnnotations, tellSubject } from './subject.js';
import { troubleOf, type RefreshTools } from './tools.js';

export interface RefreshActivities {
  planRefresh(request: RefreshRequest): Promise<RefreshPlan | { state: State }>;
  /** `yolo` is the command that skips them. */
  checkWindows(yolo: string): Promise<{ state: State } | undefined>;
  clearGroup(task: GroupTask): Promise<Clearance | { state: State }>;
  startGroup(task: GroupTask, clearance: Clearance, inDoubt: boolean): Promise<Attempt>;
  followGroup(task: GroupTask, running: Running, orders: Orders): Promise<Sighting>;
  /** Marks the resource, so that its annotation is not taken for a new request. */
  acceptRefresh(request: RefreshRequest): Promise<void>;
  reportRefresh(request: RefreshRequest, news: State | { warning: string }, id: string): Promise<void>;
  /** Returns the ending as it was told. */
  endRefresh(request: RefreshRequest, ending: State, id: string, duration: number): Promise<State>;
}

export function refreshActivities(tools: RefreshTools): RefreshActivities {
  const { api, meter } = tools;

  async function tell({ target }: RefreshRequest, notice: Notice): Promise<void> {
    log[notice.type === 'Warning' ? 'warn' : 'info'](notice.message, {
      workload: nameOf(target),
      reason: notice.reason,
    });
    if (!isRefreshable(target.kind)) return;
    const subject = await api.get(refreshables(target.kind), target.namespace, target.name).catch(ignore(403));
    if (subject) await tellSubject(api, target.kind, subject, notice).catch(ignore(403));
  }

  return {
    planRefresh: (request) => heartbeating(() => planRefresh(tools, request).catch(troubleOf)),
    async checkWindows(yolo) {
      const policy = await readPolicy({ ...tools, reader: api });
      const state = whyInvalid(policy) ?? (policy.yolo ? undefined : whyClosed(policy.windows, Date.now(), yolo));
      return state && { state };
    },
    clearGroup: (task) => heartbeating(() => clearGroup(tools, task).catch(troubleOf)),
    startGroup: (task, clearance, inDoubt) =>
      // The attempt before a retry may have died with its Start under way.
      heartbeating(() => startGroup(tools, task, clearance, inDoubt || Context.current().info.attempt > 1)),
    followGroup: (task, running, orders) =>
      heartbeating(() => followGroup(tools, task, running, orders).catch((error: unknown) => troubleOf(error, true))),

    async acceptRefresh({ target }) {
      if (!isRefreshable(target.kind)) return;
      const annotations = { [ACCEPTED_ANNOTATION]: Context.current().info.workflowExecution?.workflowId };
      await api.merge(refreshables(target.kind), target, { metadata: { annotations } }).catch(ignore(404));
    },

    reportRefresh: (request, news, id) =>
      tell(request, {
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
        const subject = await api.get(refreshables(kind), target.namespace, target.name);
        if (subject?.wishes.accepted) await removeAnnotations(api, kind, subject, REQUEST_ANNOTATIONS);
      }
      await tell(request, { ...noticeOf(told), id });
      meter.ended('refresh', told.reason, duration);
      return told;
    },
  };
}
