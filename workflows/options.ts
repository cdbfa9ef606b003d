import { ActivityCancellationType, type ActivityOptions, type LocalActivityOptions } from '@temporalio/workflow';

const retry = { initialInterval: '500ms', maximumInterval: '15s' } as const;

/** A few requests that must get through, however long that takes. */
export const BRIEF: ActivityOptions = { startToCloseTimeout: '30s', retry };

/** Work that changes the cluster. After a crash, the heartbeat timeout is how long it stands still. */
export const HEARTBEATING: ActivityOptions = {
  startToCloseTimeout: '24h',
  heartbeatTimeout: '8s',
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  retry,
};

/** A look that disrupts nothing, run in the workflow's own worker to save a round trip. */
export const LOCAL: LocalActivityOptions = { startToCloseTimeout: '30s', localRetryThreshold: '1s', retry };
