import { STAGED_CHANGES } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { amendStagedChange, isStoredAlike, tenantsOf } from '../../kube/restart/staged.js';
import { newsOf, statusOfStagedChange, type News } from '../../model/change/staged-status.js';
import { surveyStages, type Survey } from '../../model/change/stages.js';
import type { Policy } from '../../model/policy/policy.js';
import { withStagedRequest, type StagedChange, type StagedRequest } from '../../model/source/staged-change.js';
import { isOver, type Status } from '../../model/status/status.js';
import { blockedAfterOf } from '../restart/plan.js';

export interface StagesSummary {
  status: Status;
  /** The stage whose turn has come. */
  next?: string;
  /** What the webhooks have yet to be told of. */
  news?: News;
  /** When time alone may change any of this. */
  timeout?: number;
}

export interface StagesActivities {
  /** Stores what the namespaces show, and with that a failure, which stops them all. Nothing comes back once the change is gone. */
  surveyStages(name: string): Promise<StagesSummary | undefined>;
  releaseStage(name: string, stage: string): Promise<void>;
  noteTold(name: string, key: string): Promise<void>;
  storeStagedRequests(name: string, requests: (StagedRequest & { at: number })[]): Promise<void>;
}

export function stagesActivities(context: ClusterContext): StagesActivities {
  const { api, cache } = context;
  return {
    async surveyStages(name) {
      const policy = await readPolicy({ ...context, reader: cache });
      const surveyed = await amendStagedChange(api, name, (stored) => {
        const { change, next } = survey(context, stored, policy);
        const told = newsOf(change, true)?.key === change.told ? change.told : undefined;
        return { change: { ...change, told }, next };
      });
      return surveyed && summaryOf(surveyed, blockedAfterOf(policy, ''));
    },

    async releaseStage(name, stage) {
      const policy = await readPolicy({ ...context, reader: cache });
      await amendStagedChange(api, name, (stored) => {
        const { change, next } = survey(context, stored, policy);
        return { change: next?.name === stage ? { ...change, released: stage } : change };
      });
    },

    async noteTold(name, told) {
      await amendStagedChange(api, name, (stored) => ({ change: { ...stored, told } }));
    },

    async storeStagedRequests(name, requests) {
      await amendStagedChange(api, name, (stored) => ({
        change: requests.reduce((change, request) => withStagedRequest(change, request, request.at), stored),
      }));
    },
  };
}

/** Whether a run of its workflow would find anything to wait for, to store or to tell of. */
export async function hasWork(context: ClusterContext, stored: StagedChange): Promise<boolean> {
  const policy = await readPolicy({ ...context, reader: context.cache });
  const surveyed = survey(context, stored, policy);
  const { status, news } = summaryOf(surveyed, blockedAfterOf(policy, ''));
  return !isOver(status.phase) || !isStoredAlike(surveyed.change, stored) || news !== undefined;
}

function survey({ cache }: ClusterContext, stored: StagedChange, policy: Policy): Survey {
  const tenants = tenantsOf(cache, policy, stored.source);
  return surveyStages(stored, { tenants, changes: cache.of(STAGED_CHANGES).list(), policy, now: Date.now() });
}

/** With no `blockedAfter`, there is no webhook. */
function summaryOf({ change, next }: Survey, blockedAfter: number | undefined): StagesSummary {
  const { since, until } = change.status;
  const lastsAt = Date.parse(since) + (blockedAfter ?? Infinity);
  const news = blockedAfter === undefined ? undefined : newsOf(change, Date.now() >= lastsAt);
  const isBlocked = !news && newsOf(change, true)?.event === 'blocked';
  const wakeAt = Math.min(until ? Date.parse(until) : Infinity, isBlocked ? lastsAt : Infinity);
  return {
    status: statusOfStagedChange(change),
    next: next?.name,
    news: news?.key === change.told ? undefined : news,
    timeout: wakeAt === Infinity ? undefined : wakeAt - Date.now(),
  };
}
