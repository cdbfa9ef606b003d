import { z } from 'zod';
import { tallySchema } from '../../checks/readings.js';
import { sourceIdSchema } from '../../kube/reference.js';
import { ALL_REASONS } from '../../status/status.js';
import { updateSchema } from './update.js';

/** The containers that a rollout restarts pods for, and that no template has. */
const injectedSchema = z.object({
  /** Pods made from then on are replacements. */
  since: z.number(),
  /** What they are made from. A new template may drop a container on purpose. */
  template: z.string(),
  /** An operator may give each of its pods a source of its own, so there only the container must be back. */
  areAlike: z.boolean(),
  containers: z.array(
    z.object({
      name: z.string(),
      source: sourceIdSchema,
    }),
  ),
});
export type Injected = z.output<typeof injectedSchema>;

/** What a rollout must remember that the pods do not show. Times are in milliseconds since 1970. */
export const checkpointSchema = z.object({
  startedAt: z.number(),
  revision: z.string(),
  revisionSeenAt: z.number(),
  /** When the first edit that is still being debounced was seen. */
  gatheringSince: z.number().optional(),
  /** Its place in the queue, while it waits to be admitted. */
  queuedAt: z.number().optional(),
  /** How many pods this revision made stale. */
  total: z.number(),
  desired: z.number(),
  /** Pods that were already missing, or had no node, when the rollout began, and that it therefore does not wait for. */
  shortfall: z.number(),
  /** The latest batch of this revision, with the UIDs of its pods until they have gone or been released. */
  batch: z
    .object({ number: z.number(), at: z.number(), pods: z.array(z.string()), isSurge: z.boolean().optional() })
    .optional(),
  /** With versioned config: how many pods may be on this revision so far. */
  chosen: z.number().optional(),
  /** While waiting for health: the most up-to-date pods seen available, and when that last rose. */
  health: z.object({ best: z.number(), at: z.number() }).optional(),
  /** When the wait for terminating pods ended, or will end at the latest. It does not count as a lack of progress. */
  drainedAt: z.number().optional(),
  halted: z.boolean(),
  isGoingBack: z.boolean().optional(),
  /** Every pod was broken when the rollout began, so its failure says nothing of the change. */
  wasDown: z.boolean().optional(),
  injected: injectedSchema.optional(),
  /** By source, what Rollkeeper said when it undid the edit that this rollout began with. */
  undos: z.record(z.string(), z.string()).optional(),
  probation: z.object({ passed: z.boolean(), longestRun: z.number() }).optional(),
  /** What the checks have read on the latest batch, and how many stale pods were left to replace then. */
  checks: z.object({ passed: z.boolean(), left: z.number().optional(), tallies: z.array(tallySchema) }).optional(),
  /** When its last pod was seen healthy, on which template and after which update, if it is watched for longer. */
  bake: z.object({ since: z.number(), template: z.string(), update: updateSchema.optional() }).optional(),
  /** The UIDs of the pods that failed a check, until they have gone. */
  failedPods: z.array(z.string()).optional(),
  /** The stale pods whose eviction has been refused, and when that first happened. */
  denied: z.array(z.object({ uid: z.string(), at: z.number(), byWebhook: z.boolean() })).optional(),
  /** The API server's answer to the last attempt, which is not repeated until something changes or its time is up. */
  refusal: z
    .object({
      attempt: z.string(),
      reason: z.enum(ALL_REASONS),
      message: z.string(),
      retries: z.number(),
      retryAt: z.number(),
    })
    .optional(),
});
export type Checkpoint = z.output<typeof checkpointSchema>;
