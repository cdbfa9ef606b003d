/** The cluster holds the state of restarts and changes, so an upgrade ends their runs and starts its own. */
import type { WorkflowHandle } from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import { attempt } from 'es-toolkit';
import pMap from 'p-map';
import { z } from 'zod';
import { Rollouts } from '../../client/temporal/rollouts.js';
import type { Info } from '../../client/temporal/stored-status.js';
import { Cache } from '../../kube/cache.js';
import { HISTORIES, RECORDS } from '../../kube/resources.js';
import { membersOfChange } from '../../model/change/summary.js';
import { SECOND } from '../../model/duration.js';
import { listOf } from '../../model/kube/object.js';
import { sourceIdSchema } from '../../model/kube/reference.js';
import { recordName } from '../../model/restart/record/record.js';
import type { Request } from '../../model/restart/record/requests.js';
import { coverageOf, historyName } from '../../model/source/history.js';
import { CONTROLS, readRestart, readSignal, SIGNALS } from '../../model/status/control.js';
import { CHANGE, joinSignal, PROCEDURE_MEMO, RESTART, restartSignal, STAGED_CHANGE } from '../../workflows/contract.js';

const memoSchema = z.object({ procedure: z.number() }).catch({ procedure: 0 });
const memberSchema = z.object({ kind: z.string(), name: z.string() });
const heldSchema = z.object({
  carried: z.object({ paused: z.boolean().optional() }).optional(),
  requests: listOf(z.looseObject({ control: z.string() })),
});
const restartSchema = z.object({
  workload: memberSchema.extend({ apiVersion: z.string(), namespace: z.string() }),
  run: z.string().optional(),
});
const changeSchema = z.object({
  namespace: z.string(),
  source: sourceIdSchema,
  since: z.number().optional(),
  members: listOf(memberSchema),
});

interface Signal {
  name: string;
  payload?: unknown;
  at: number;
}

const STEERING = [...CONTROLS, restartSignal.name];

type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

/** Returns how many it replaced. Each goes in one call, so a crash loses none, and a second try finds only the rest. */
export async function replaceOldRuns(rollouts: Rollouts, cache: Cache): Promise<number> {
  const running = await rollouts.listRunning([RESTART, CHANGE, STAGED_CHANGE, 'slots']);
  const old = running.filter(({ memo }) => memoSchema.parse(memo).procedure < PROCEDURE_MEMO.procedure);
  await pMap(old, (run) => replace(rollouts, cache, run), { concurrency: 8, stopOnError: false });
  return old.length;
}

async function replace(rollouts: Rollouts, cache: Cache, { type, workflowId, runId, startTime }: Info): Promise<void> {
  // A listing trails the workflows.
  const latest = await rollouts.describe(workflowId);
  if (latest?.runId !== runId || latest.status.name !== 'RUNNING') return;
  const handle = rollouts.temporal.workflow.getHandle(workflowId, runId);
  const events = (await rollouts.call(() => handle.fetchHistory())).events ?? [];
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const input = decode(started?.input?.payloads);
  const [restart, change] = [restartSchema.safeParse(input).data, changeSchema.safeParse(input).data];

  if (restart) {
    const { workload, run = started?.firstExecutionRunId ?? undefined } = restart;
    const { status, requests = [] } = cache.of(RECORDS).get(workload.namespace, recordName(workload)) ?? {};
    const storedAt = Math.max(status?.updatedAt ?? 0, ...requests.map(({ at }) => Date.parse(at) + SECOND));
    // Under its old name, it keeps its place under the cap.
    await rollouts.replaceRestart({ workload, run, requests: unstoredRequests(events, input, storedAt) });
  } else if (change) {
    const { namespace, source, since = startTime.getTime(), members } = change;
    const history = cache.of(HISTORIES).get(namespace, historyName(source));
    const shown = membersOfChange(source, cache.of(RECORDS).list(namespace)).flatMap(({ status }) => status ?? []);
    const storedAt = Math.max(0, ...(history?.requests ?? []).map(({ at }) => at));
    const requests = unstoredRequests(events, input, storedAt)
      .filter((request) => request.control !== 'restart')
      .map((request) => ({ ...request, covers: coverageOf(history, shown), at: Date.now() }));
    const joined = signalsOf(events).flatMap(({ name, payload }) =>
      name === joinSignal.name ? (memberSchema.array().safeParse(payload).data ?? []) : [],
    );
    await rollouts.replaceChange({ namespace, source, since, members: [...members, ...joined], requests });
  } else {
    await rollouts.call(() => handle.terminate(`This release has no use for this ${type} workflow`));
  }
}

/**
 * What only the run holds: the requests that it has yet to hear, and a pause from after the last that the cluster
 * knows of, at `storedAt`. A run of 0.1.0 stored none.
 */
function unstoredRequests(events: HistoryEvent[], input: unknown, storedAt: number): Request[] {
  const { carried, requests = [] } = heldSchema.safeParse(input).data ?? {};
  const lastTask = events.findLast((event) => event.workflowTaskCompletedEventAttributes);
  const heardUntil = Number(lastTask?.workflowTaskCompletedEventAttributes?.startedEventId ?? 0);
  const last = signalsOf(events.slice(0, heardUntil)).findLast(({ name }) => STEERING.includes(name));
  const holdsPause = last ? last.name === 'pause' && last.at > storedAt : carried?.paused && storedAt === 0;
  const signals = [
    ...(holdsPause ? [{ name: 'pause', payload: last?.payload }] : []),
    ...(lastTask ? [] : requests.map((payload) => ({ name: payload.control, payload }))),
    ...signalsOf(events.slice(heardUntil)),
  ];
  return signals.flatMap(({ name, payload }): Request[] => {
    if (name === restartSignal.name) return [readRestart(payload, String(Date.now()))];
    const control = SIGNALS.find((known) => known === name);
    const request = control && readSignal(control, payload);
    return request ? [request] : [];
  });
}

function signalsOf(events: HistoryEvent[]): Signal[] {
  return events.flatMap((event) => {
    const signal = event.workflowExecutionSignaledEventAttributes;
    const at = Number(event.eventTime?.seconds ?? 0) * SECOND;
    if (event.workflowExecutionCancelRequestedEventAttributes) return { name: 'cancel', at };
    return signal ? { name: signal.signalName ?? '', payload: decode(signal.input?.payloads), at } : [];
  });
}

function decode(payloads: Payload[] | null | undefined): unknown {
  return attempt(() => arrayFromPayloads(defaultPayloadConverter, payloads)[0])[1];
}
