import { Context } from '@temporalio/activity';
import { retryConflicts } from '../../kube/api.js';
import type { RestartRecord } from '../../model/record.js';
import { survey, type Survey } from '../../model/restart/survey.js';
import type { WorkloadRef } from '../../model/workload.js';
import { heartbeating } from '../heartbeat.js';
import { saveRecord } from './journal.js';
import { look } from './look.js';
import type { Tools } from './tools.js';
import { Turn, type Assessment, type TurnRequest } from './turn.js';

export type { Assessment, TurnRequest };

export interface RestartActivities {
  assess(request: TurnRequest): Promise<Assessment>;
  advance(request: TurnRequest, mayAct: boolean): Promise<Assessment>;
  /** Makes the pods that run now stale. The id keeps a retry from catching their replacements too. */
  requestRestart(workload: WorkloadRef, id: string): Promise<void>;
  recordCancel(workload: WorkloadRef): Promise<void>;
  forgetFlapping(workload: WorkloadRef): Promise<void>;
}

export function restartActivities(tools: Tools): RestartActivities {
  const amend = (workload: WorkloadRef, change: (facts: Survey) => Partial<RestartRecord>): Promise<void> =>
    retryConflicts(async () => {
      const view = await look({ ...tools, reader: tools.api }, workload);
      if (view) await saveRecord(tools, view.record, { ...view.record, ...change(survey(view, Date.now())) });
    });

  return {
    assess: (request) => new Turn(tools, request).assess(),
    advance: (request, mayAct) =>
      heartbeating((signal) => {
        // A retry takes no new batch, since a pause or a cancel may have been sent while no worker ran.
        const isFirst = Context.current().info.attempt === 1;
        return new Turn({ ...tools, api: tools.api.with({ signal }) }, request).advance(mayAct && isFirst, signal);
      }),
    requestRestart: (workload, id) =>
      amend(workload, ({ record, live }) =>
        record.request?.id === id ? {} : { request: { id, pods: live.map(({ uid }) => uid).sort() } },
      ),
    recordCancel: (workload) => amend(workload, ({ revision }) => ({ cancelled: revision })),
    forgetFlapping: (workload) => amend(workload, () => ({ rollouts: [], damping: undefined })),
  };
}
