/** The cluster holds the state of restarts and changes, so an upgrade ends their runs and starts its own. */
import type { WorkflowHandle } from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import { attempt } from 'es-toolkit';
import pMap from 'p-map';
import { z } from 'zod';
import { Rollouts, unlessNotFound } from '../../client/temporal/rollouts.js';
import type { Info } from '../../client/temporal/stored-status.js';
import { Cache } from '../../kube/cache.js';
import { HISTORIES, RECORDS } from '../../kube/resources.js';
import type { Member } from '../../model/change/members.js';
import { membersOfChange } from '../../model/change/summary.js';
import { listOf } from '../../model/kube/object.js';
import { sourceIdSchema } from '../../model/kube/reference.js';
import type { Request } from '../../model/restart/record/requests.js';
import { coverageOf, historyName } from '../../model/source/history.js';
import { CONTROLS, readRestart, readSignal, SIGNALS } from '../../model/status/control.js';
import { CHANGE, joinSignal, PROCEDURE_MEMO, RESTART, restartSignal } from '../../workflows/contract.js';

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
}

/** Returns how many it replaced. Each goes in one call, so a crash loses none, and a second try finds only the rest. */
export async function replaceOldRuns(rollouts: Rollouts, cache: Cache): Promise<number> {
  const running = await rollouts.listRunning([RESTART, CHANGE, 'slots']);
  const old = running.filter(({ memo }) => memoSchema.parse(memo).procedure < PROCEDURE_MEMO.procedure);
  await pMap(old, (run) => replace(rollouts, cache, run).catch(unlessNotFound), { concurrency: 8 });
  return old.length;
}

async function replace(rollouts: Rollouts, cache: Cache, { type, workflowId, runId, startTime }: Info): Promise<void> {
  const handle = rollouts.temporal.workflow.getHandle(workflowId, runId);
  const { events } = await rollouts.call(() => handle.fetchHistory());
  const run = readRun(events ?? []);
  // A listing trails the workflows by a moment.
  if ((await rollouts.describe(workflowId))?.runId !== runId) return;

  const requests = run.unstored.flatMap(({ name, payload }, index): Request[] => {
    if (name === restartSignal.name) return [readRestart(payload, `${runId}-${index}`)];
    const control = SIGNALS.find((known) => known === name);
    return (control && [readSignal(control, payload) ?? []].flat()) ?? [];
  });
  const restart = restartSchema.safeParse(run.input).data;
  const change = changeSchema.safeParse(run.input).data;
  if (restart) {
    // Under its old name, it keeps its place under the cap.
    await rollouts.replaceRestart({ workload: restart.workload, run: restart.run ?? run.firstRun, requests });
  } else if (change) {
    const { namespace, source, since = startTime.getTime(), members } = change;
    const records = membersOfChange(source, cache.of(RECORDS).list(namespace));
    const history = cache.of(HISTORIES).get(namespace, historyName(source));
    const covers = coverageOf(
      history,
      records.flatMap(({ status }) => status ?? []),
    );
    await rollouts.replaceChange({
      namespace,
      source,
      since,
      members: [...members, ...run.joined],
      requests: requests.flatMap((one) => (one.control === 'restart' ? [] : { ...one, covers, at: Date.now() })),
    });
  } else {
    await rollouts.call(() => handle.terminate(`This release has no use for this ${type} workflow`));
  }
}

type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

/** What only the run holds: the requests that it has not stored and, of one of 0.1.0, its pause. */
function readRun(events: HistoryEvent[]): { input: unknown; firstRun?: string; unstored: Signal[]; joined: Member[] } {
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const input = decode(started?.input?.payloads);
  const { carried, requests = [] } = heldSchema.safeParse(input).data ?? {};
  const lastTask = events.findLast((event) => event.workflowTaskCompletedEventAttributes);
  const heardUntil = Number(lastTask?.workflowTaskCompletedEventAttributes?.startedEventId ?? 0);
  const [heard, unheard] = [signalsOf(events.slice(0, heardUntil)), signalsOf(events.slice(heardUntil))];

  const storesRequests = events.some(({ markerRecordedEventAttributes: marker }) =>
    Object.values(marker?.details ?? {}).some(({ payloads }) =>
      JSON.stringify(decode(payloads) ?? '').includes('state-in-record'),
    ),
  );
  const last = heard.findLast(({ name }) => [...CONTROLS, restartSignal.name].includes(name));
  const holdsPause = !storesRequests && (last ? last.name === 'pause' : carried?.paused === true);
  return {
    input,
    firstRun: started?.firstExecutionRunId ?? undefined,
    unstored: [
      ...(holdsPause ? [{ name: 'pause' }] : []),
      ...(lastTask ? [] : requests.map((payload) => ({ name: payload.control, payload }))),
      ...unheard,
    ],
    joined: [...heard, ...unheard].flatMap(({ name, payload }) =>
      name === joinSignal.name ? (memberSchema.array().safeParse(payload).data ?? []) : [],
    ),
  };
}

function signalsOf(events: HistoryEvent[]): Signal[] {
  return events.flatMap(
    ({ workflowExecutionSignaledEventAttributes: signal, workflowExecutionCancelRequestedEventAttributes: cancel }) => {
      if (cancel) return { name: 'cancel' };
      return signal ? { name: signal.signalName ?? '', payload: decode(signal.input?.payloads) } : [];
    },
  );
}

function decode(payloads: Payload[] | null | undefined): unknown {
  return attempt(() => arrayFromPayloads(defaultPayloadConverter, payloads)[0])[1];
}
