import { getClient } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/common';
import pMap from 'p-map';
import type { Reader } from '../kube/api.js';
import { RECORDS } from '../kube/resources.js';
import { byUrgency, stateOfChange, type Member } from '../model/change.js';
import { nameOf } from '../model/object.js';
import { isOpen, recordName, type RestartRecord } from '../model/record.js';
import { isOver, type Part, type State } from '../model/status.js';
import { truncate } from '../model/text.js';

export interface ChangeSurvey {
  state: State;
  done: number;
  /** The most urgent workloads. */
  parts: Part[];
  /** No workload is known to be rolling, although one may be about to. */
  isQuiet: boolean;
}

export interface FleetActivities {
  /** With `ended`, all the members' workflows are known to have ended. */
  surveyChange(namespace: string, members: Member[], ended: boolean): Promise<ChangeSurvey>;
  /** The ids of those that run. `firstRun` tells a workflow from a later one of the same id. */
  findRunning(workflows: { id: string; firstRun?: string }[]): Promise<string[]>;
}

const MOST_PARTS = 100;

export function fleetActivities({ api, cache }: { api: Reader; cache: Reader }): FleetActivities {
  return {
    async surveyChange(namespace, members, ended) {
      const records = new Map(
        (await (ended ? api : cache).list(RECORDS, namespace)).map((record) => [record.name, record]),
      );
      const parts = members.map((member) => partOf(member, records.get(recordName(member)), ended));
      const state = stateOfChange(parts);
      return {
        state: { ...state, message: truncate(state.message, 1000) },
        done: parts.filter(({ phase }) => isOver(phase)).length,
        parts: byUrgency(parts)
          .slice(0, MOST_PARTS)
          .map(({ target, phase, reason }) => ({ target, phase, reason })),
        isQuiet: !members.some((member) => isOpen(records.get(recordName(member)))),
      };
    },

    async findRunning(workflows) {
      const isRunning = async ({ id, firstRun }: (typeof workflows)[number]): Promise<boolean> => {
        try {
          const { status, raw } = await getClient().workflow.getHandle(id).describe();
          return status.name === 'RUNNING' && [undefined, raw.workflowExecutionInfo?.firstRunId].includes(firstRun);
        } catch (error) {
          if (error instanceof WorkflowNotFoundError) return false;
          throw error;
        }
      };
      const running = await pMap(workflows, isRunning, { concurrency: 4 });
      return workflows.filter((_, index) => running[index]).map(({ id }) => id);
    },
  };
}

function partOf(member: Member, record: RestartRecord | undefined, ended: boolean): Part & { message: string } {
  const target = nameOf(member);
  const { status } = record ?? {};
  if (status && (isOpen(record) || ended || status.revision === member.revision)) return { target, ...status };
  return ended
    ? { target, phase: 'Completed', reason: 'UpToDate', message: '' }
    : { target, phase: 'Pending', reason: 'Starting', message: 'Its rollout is about to begin.' };
}
