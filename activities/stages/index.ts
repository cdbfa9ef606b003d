import type { ClusterContext } from '../../kube/restart/context.js';
import { readPolicy } from '../../kube/restart/observation.js';
import { amendStagedChange, tenantsOf } from '../../kube/restart/staged.js';
import { eventOfStagedChange, statusOfStagedChange, surveyStages, type Survey } from '../../model/change/stages.js';
import type { Policy } from '../../model/policy/policy.js';
import { withStagedRequest, type StagedChange, type StagedRequest } from '../../model/source/staged-change.js';
import type { Notification } from '../../model/status/notification.js';
import type { Status } from '../../model/status/status.js';
import { blockedAfterOf } from '../restart/plan.js';

export interface StagesSummary {
  status: Status;
  /** The stage whose turn has come. */
  next?: { name: string; index: number };
  /** What the webhooks have yet to be told of. */
  news?: Notification['event'];
  /** When time alone may change any of this. */
  timeout?: number;
}

export interface StagesActivities {
  /** Stores what the namespaces show, and with that a failure, which stops them all. Nothing comes back once the change is gone. */
  surveyStages(name: string): Promise<StagesSummary | undefined>;
  releaseStage(name: string, index: number): Promise<void>;
  noteTold(name: string, event: Notification['event']): Promise<void>;
  storeStagedRequests(name: string, requests: (StagedRequest & { at: number })[]): Promise<void>;
}

export function stagesActivities(context: ClusterContext): StagesActivities {
  const { api, cache } = context;
  const survey = (stored: StagedChange, policy: Policy): Survey =>
    surveyStages(stored, tenantsOf(cache, policy, stored.source), policy, Date.now());

  return {
    async surveyStages(name) {
      const policy = await readPolicy({ ...context, reader: cache });
      const surveyed = await amendStagedChange(api, name, (stored) => {
        const { change, next } = survey(stored, policy);
        const told = eventOfStagedChange(change, true) === change.told ? change.told : undefined;
        return { change: { ...change, told }, next };
      });
      return surveyed && summaryOf(surveyed, blockedAfterOf(policy, ''));
    },

    async releaseStage(name, index) {
      const policy = await readPolicy({ ...context, reader: cache });
      await amendStagedChange(api, name, (stored) => {
        const { change, next } = survey(stored, policy);
        return { change: next?.index === index ? { ...change, released: index } : change };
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

/** With no `blockedAfter`, there is no webhook. */
function summaryOf({ change, next }: Survey, blockedAfter: number | undefined): StagesSummary {
  const { since, until } = change.status;
  const lastsAt = Date.parse(since) + (blockedAfter ?? Infinity);
  const event = blockedAfter === undefined ? undefined : eventOfStagedChange(change, Date.now() >= lastsAt);
  const isBlocked = event === undefined && eventOfStagedChange(change, true) === 'blocked';
  const wakeAt = Math.min(until ? Date.parse(until) : Infinity, isBlocked ? lastsAt : Infinity);
  return {
    status: statusOfStagedChange(change),
    next: next && { name: next.name, index: next.index },
    news: event === change.told ? undefined : event,
    timeout: wakeAt === Infinity ? undefined : wakeAt - Date.now(),
  };
}
