import { once } from 'es-toolkit';
import pMap from 'p-map';
import { isSourceId } from '../../model/kube/reference.js';
import { isOver } from '../../model/status/status.js';
import { RESTART } from '../../workflows/contract.js';
import { BusyWorkerError } from '../errors.js';
import type { Rollout, Rollouts } from '../temporal/rollouts.js';
import type { Channel } from './channel.js';

/** Each running workflow costs a query, so beyond this many, the records answer for the restarts. */
const MOST_QUERIED = 50;

/** Through Temporal, for rollouts of every kind. `records` answers for a workflow that is too busy to. */
export function temporalChannel(rollouts: Rollouts, records: () => Channel): Channel {
  return {
    list: (namespace) => list(rollouts, namespace, async () => records().list(namespace)),
    status: (id) => rollouts.status(id).catch(ifBusy(async () => records().status(id))),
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
    signal: (id, { control, ...payload }) => rollouts.signal(id, control, payload),
  };
}

async function list(rollouts: Rollouts, namespace: string, listRecords: () => Promise<Rollout[]>): Promise<Rollout[]> {
  const latest = await rollouts.describeLatest(namespace);
  const running = new Set(latest.filter(({ status }) => status.name === 'RUNNING'));
  // Temporal can be reached without the cluster.
  const recorded = once(async () => new Map((await listRecords().catch(() => [])).map((one) => [one.id, one])));
  return pMap(
    latest,
    async (info) => {
      const isOneOfMany = running.size > MOST_QUERIED && running.has(info) && info.type === RESTART;
      const record = isOneOfMany ? (await recorded()).get(info.workflowId) : undefined;
      if (record && !isOver(record.phase)) return record;
      return rollouts.statusOf(info).catch(ifBusy(async () => (await recorded()).get(info.workflowId)));
    },
    { concurrency: 16 },
  );
}

function ifBusy(readRecord: () => Promise<Rollout | undefined>): (error: unknown) => Promise<Rollout> {
  return async (error) => {
    const recorded = error instanceof BusyWorkerError && (await readRecord().catch(() => undefined));
    if (recorded) return recorded;
    throw error;
  };
}
