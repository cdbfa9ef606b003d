import { z } from 'zod';
import { listOf, timeSchema } from './object.js';

/** One run of a container, by its node's clock and to the second. */
export interface Run {
  startedAt: number;
  finishedAt: number;
}

export interface Container {
  name: string;
  /** False for an init container that runs to its end. A sidecar is long-running. */
  longRunning: boolean;
  hasProbe: boolean;
  ready: boolean;
  restarts: number;
  /** The kubelet's one-word reason why it does not run. */
  waiting?: string;
  /** Its latest start, which is when it last read its config. */
  startedAt?: number;
  /** The latest run that has ended. The kubelet keeps no earlier one. */
  lastRun?: Run;
}

const specSchema = z.object({
  name: z.string().default(''),
  image: z.string().nullish(),
  restartPolicy: z.string().nullish(),
  readinessProbe: z.object({}).nullish(),
});

const stateSchema = z
  .object({
    waiting: z.object({ reason: z.string().optional() }).optional(),
    running: z.object({ startedAt: timeSchema.nullish() }).optional(),
    terminated: z.object({ startedAt: timeSchema.nullish(), finishedAt: timeSchema.nullish() }).optional(),
  })
  .prefault({});

const statusSchema = z.object({
  name: z.string().default(''),
  ready: z.boolean().default(false),
  restartCount: z.number().default(0),
  state: stateSchema,
  lastState: stateSchema,
});

export const containerFields = specSchema.shape;
export const containerStatusesSchema = listOf(statusSchema);

export function containersOf(
  specs: z.output<typeof specSchema>[],
  statuses: z.output<typeof statusSchema>[],
  kind: 'init' | 'main',
): Container[] {
  return specs.map(({ name, restartPolicy, readinessProbe }) => {
    const status = statuses.find((one) => one.name === name);
    const lastRun = runOf(status?.state) ?? runOf(status?.lastState);
    return {
      name,
      longRunning: kind === 'main' || restartPolicy === 'Always',
      hasProbe: Boolean(readinessProbe),
      ready: status?.ready ?? false,
      restarts: status?.restartCount ?? 0,
      waiting: status?.state.waiting?.reason,
      startedAt: status?.state.running?.startedAt ?? lastRun?.startedAt,
      lastRun,
    };
  });
}

/** A container that could not be started has an end, and for a start either nothing or the year 1970. */
function runOf(state: z.output<typeof stateSchema> | undefined): Run | undefined {
  const { startedAt, finishedAt } = state?.terminated ?? {};
  if (!finishedAt) return undefined;
  return { startedAt: startedAt && startedAt > 0 ? startedAt : finishedAt, finishedAt };
}

/** How often it has exited when it should have gone on. */
export function crashesOf({ longRunning, ready, restarts, waiting }: Container): number {
  if (!longRunning && ready) return 0;
  return restarts + Number(waiting === 'CrashLoopBackOff');
}
