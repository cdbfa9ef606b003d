import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { PlainError } from '../../model/errors.js';
import type { Forecast } from '../../model/inspect/forecast.js';
import { coverageOf } from '../../model/source/history.js';
import type { Coverage, RequestOptions } from '../../model/status/control.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import { RESTART, workflowId } from '../../workflows/contract.js';
import type { Connections } from '../connections.js';
import { withWarnings, type Steering } from '../steering.js';
import type { Subject } from '../target.js';
import type { Rollout } from '../temporal/rollouts.js';

export interface RestartOptions extends RequestOptions {
  yolo?: boolean;
}

const CONCURRENCY = 8;

export async function previewRestart(to: Connections, subject: Subject, options: RestartOptions): Promise<Forecast[]> {
  return (await forecastAll(to, subject, options)).map(({ forecast }) => forecast);
}

export async function startRestart(
  to: Connections,
  steering: Steering,
  subject: Subject,
  options: RestartOptions,
): Promise<Rollout[]> {
  const planned = await forecastAll(to, subject, options);
  for (const { workload, pods, excluded } of planned.map(({ forecast }) => forecast)) {
    if (excluded[0] && pods.length === 0)
      throw new PlainError(`No pod of ${workload} may be restarted: ${excluded[0].why}.`);
  }
  const change = 'source' in subject ? subject.source : undefined;
  const covers = coverageOf(
    undefined,
    planned.map(({ covers: changes }) => ({ changes })),
  );
  const request = { ...(await steering.sign(options)), id: randomUUID(), yolo: options.yolo ?? false, change, covers };
  const workloads = planned.map(({ workload }) => workload);
  await (await to.channel()).restart(workloads, request);
  return pMap(
    planned,
    async ({ workload, forecast: { heldBecause } }) => {
      const rollout = await steering.confirm(workflowId(RESTART, to.cluster, workload), 'restart');
      return withWarnings(rollout, heldBecause && heldBecause !== rollout.message ? [heldBecause] : []);
    },
    { concurrency: CONCURRENCY },
  );
}

async function forecastAll(
  to: Connections,
  subject: Subject,
  options: RestartOptions,
): Promise<{ workload: WorkloadRef; forecast: Forecast; covers: Coverage }[]> {
  const inspector = await to.inspector();
  const workloads = 'source' in subject ? await inspector.followers(subject.namespace, subject.source) : [subject];
  if ('source' in subject && workloads.length === 0)
    throw new PlainError(`No workload in namespace ${subject.namespace} follows ${subject.source}.`);
  return pMap(workloads, async (workload) => ({ workload, ...(await inspector.forecastRestart(workload, options)) }), {
    concurrency: CONCURRENCY,
  });
}
