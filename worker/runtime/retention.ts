import Long from 'long';
import type { Rollouts } from '../../client/rollouts.js';
import { DAY, SECOND } from '../../model/duration.js';

export const DEFAULT_RETENTION = 30 * DAY;

/** Temporal's development server has no flag for how long ended workflows are kept, and keeps them for a day. */
export async function setRetention(rollouts: Rollouts, retention: number): Promise<void> {
  const { workflowService, options } = rollouts.temporal;
  const config = { workflowExecutionRetentionTtl: { seconds: Long.fromNumber(retention / SECOND) } };
  await rollouts.call(() => workflowService.updateNamespace({ namespace: options.namespace, config }));
}
