import type { WorkflowExecutionInfo } from '@temporalio/client';
import { z } from 'zod';
import { causeSchema, pastRequestSchema } from '../../model/status/schemas.js';
import { ALL_REASONS, PHASES, type Status } from '../../model/status/status.js';
import { splitId } from '../target.js';

export type Info = Omit<WorkflowExecutionInfo, 'raw'>;

/** A later release may know more phases and reasons than this client does. */
const word = <T extends string>(known: T[]): z.ZodType<T> =>
  z.enum(known).or(z.custom<T>((value) => typeof value === 'string'));

const statusSchema = z.looseObject({
  target: z.string(),
  namespace: z.string(),
  phase: word(PHASES),
  reason: word(ALL_REASONS),
  message: z.string(),
  progress: z.object({ done: z.number(), total: z.number() }),
  until: z.string().optional(),
  causes: z.array(causeSchema).optional().catch(undefined),
  requests: z.array(pastRequestSchema).optional().catch(undefined),
  workloads: z.array(z.looseObject({ target: z.string(), phase: word(PHASES), reason: word(ALL_REASONS) })).optional(),
  warnings: z.array(z.string()).optional(),
});

/** Reads what a workflow answered or left in its memo. One that left nothing was terminated, or failed. */
export function parseStatus(known: unknown, info: Info): Status {
  return statusSchema.safeParse(known).data ?? endedAbruptly(info);
}

function endedAbruptly({ workflowId: id, status }: Info): Status {
  const { namespace, kind, name } = splitId(id);
  const message = `Temporal says that the workflow is ${status.name.toLowerCase().replaceAll('_', ' ')}.`;
  return {
    target: `${kind}/${name}`,
    namespace,
    phase: 'Failed',
    reason: 'WorkflowEnded',
    message,
    progress: { done: 0, total: 0 },
  };
}
