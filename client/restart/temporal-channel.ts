import pMap from 'p-map';
import { PlainError } from '../../model/errors.js';
import { isSourceId } from '../../model/kube/reference.js';
import { isOver } from '../../model/status/status.js';
import { APPLY, CHANGE, REFRESH, RESTART, STAGED_CHANGE } from '../../workflows/contract.js';
import { BusyWorkerError } from '../errors.js';
import type { Rollout, Rollouts } from '../temporal/rollouts.js';
import type { Channel } from './channel.js';
import type { RecordChannel } from './record-channel.js';

/** Through Temporal, for rollouts of every kind. `records` answers where there is no workflow yet, or it is too busy to. */
export function temporalChannel(rollouts: Rollouts, records: () => RecordChannel): Channel {
  const mayLackWorkflow = async (id: string): Promise<boolean> =>
    (await unlessOutOfReach(async () => records().mayLackWorkflow(id))) ?? false;
  return {
    list: (namespace) => list(rollouts, namespace, records),
    async status(id) {
      const shown = await rollouts.status(id).catch(ifBusy(async () => records().status(id)));
      return (!shown || isOver(shown.phase)) && (await mayLackWorkflow(id)) ? records().status(id) : shown;
    },
    async version(id) {
      const info = await rollouts.describe(id);
      return info?.status.name === 'RUNNING' ? `${info.runId}/${info.historyLength}` : undefined;
    },
    async restart(workloads, request) {
      await rollouts.requireWorker();
      for (const workload of workloads) await rollouts.startRestart(workload, { request });
      const { change = '' } = request;
      if (workloads[0] && isSourceId(change)) await rollouts.joinChange(workloads[0].namespace, change, workloads);
    },
    async signal(id, request) {
      const { control, ...payload } = request;
      return (
        (await rollouts.signal(id, control, payload)) || ((await mayLackWorkflow(id)) && records().signal(id, request))
      );
    },
  };
}

/** The records list any number of pod rollouts at once, where each running workflow would cost a query. */
async function list(rollouts: Rollouts, namespace: string, records: () => Channel): Promise<Rollout[]> {
  const query = async (types: string[]): Promise<Rollout[]> =>
    pMap(await rollouts.describeLatest(namespace, types), (info) => rollouts.statusOf(info), { concurrency: 16 });
  const [recorded, others] = await Promise.all([
    unlessOutOfReach(async () => records().list(namespace)),
    query([REFRESH, APPLY]),
  ]);
  return [...(recorded ?? (await query([RESTART, CHANGE, STAGED_CHANGE]))), ...others];
}

/** Temporal can be reached without the cluster. */
function unlessOutOfReach<T>(ask: () => Promise<T>): Promise<T | undefined> {
  return ask().catch((error: unknown) => {
    if (!(error instanceof PlainError)) throw error;
    return undefined;
  });
}

function ifBusy(readRecord: () => Promise<Rollout | undefined>): (error: unknown) => Promise<Rollout> {
  return async (error) => {
    const recorded = error instanceof BusyWorkerError && (await readRecord().catch(() => undefined));
    if (recorded) return recorded;
    throw error;
  };
}
