/** The activities that a workflow of 0.1.0 may have scheduled, and needs done before it can hand over. */
import { getClient } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/common';
import pMap from 'p-map';
import type { Member } from '../../model/change/members.js';
import type { Checkpoint } from '../../model/restart/record/checkpoint.js';
import type { Part, Progress, State } from '../../model/status/status.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Dependencies } from '../restart/dependencies.js';
import { storeRequests } from '../restart/store-requests.js';

export interface Assessment {
  next: 'act' | 'watch' | 'wait' | 'finish';
  state: State;
  progress?: Progress;
  memory?: Checkpoint;
  limit: number;
  blockedAfter?: number;
}

export interface ChangeSurvey {
  state: State;
  done: number;
  parts: Part[];
  isQuiet: boolean;
}

export interface LegacyActivities {
  assess(request: object): Promise<Assessment>;
  advance(request: object, mayAct: boolean): Promise<Assessment>;
  surveyChange(namespace: string, members: Member[], ended: boolean): Promise<ChangeSurvey>;
  requestRestart(workload: WorkloadRef, id: string): Promise<void>;
  recordCancel(workload: WorkloadRef): Promise<void>;
  forgetFlapping(workload: WorkloadRef): Promise<void>;
  /** The ids of those that run. `firstRun` tells a workflow from a later one of the same id. */
  findRunning(workflows: { id: string; firstRun?: string }[]): Promise<string[]>;
}

/** A wait that is over already, and so brings the workflow to the top of its loop, where it hands over. */
function handingOver(): State {
  return { reason: 'Starting', message: 'An upgraded worker is taking over.', until: new Date(0).toISOString() };
}

export function legacyActivities(deps: Dependencies): LegacyActivities {
  const handOver = (): Promise<Assessment> => Promise.resolve({ next: 'wait', state: handingOver(), limit: 0 });
  return {
    assess: handOver,
    advance: handOver,
    surveyChange: () => Promise.resolve({ state: handingOver(), done: 0, parts: [], isQuiet: false }),
    requestRestart: (workload, id) => storeRequests(deps, workload, [{ control: 'restart', id }]),
    recordCancel: (workload) => storeRequests(deps, workload, [{ control: 'cancel' }]),
    forgetFlapping: (workload) => storeRequests(deps, workload, [{ control: 'resume' }]),
    async findRunning(workflows) {
      const running = await pMap(workflows, isRunning, { concurrency: 4 });
      return workflows.filter((_, index) => running[index]).map(({ id }) => id);
    },
  };
}

async function isRunning({ id, firstRun }: { id: string; firstRun?: string }): Promise<boolean> {
  try {
    const { status, raw } = await getClient().workflow.getHandle(id).describe();
    return status.name === 'RUNNING' && [undefined, raw.workflowExecutionInfo?.firstRunId].includes(firstRun);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}
