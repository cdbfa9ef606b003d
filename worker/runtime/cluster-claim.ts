/**
 * Ties a `--cluster` name to one Kubernetes cluster. Two clusters under one name would share a task queue, and each
 * would run the other's activities against its own pods.
 *
 * The claim is a workflow that no worker runs: Temporal keeps an open workflow for good, and only one of each id.
 */
import { WorkflowNotFoundError } from '@temporalio/client';
import { z } from 'zod';
import type { Rollouts } from '../../client/temporal/rollouts.js';
import type { Api } from '../../kube/api.js';
import { NAMESPACES } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { count, escapeMarkdown } from '../../model/text.js';
import { CLAIM, claimId, taskQueue } from '../../workflows/contract.js';

/** No cluster's name has a colon, so no worker polls this. */
const UNPOLLED_QUEUE = 'rollkeeper:claims';
/** An idle worker renews its poll every minute. */
const POLLED_LATELY = 90 * SECOND;

const memoSchema = z.object({ clusterUid: z.string() });

export interface Claimant {
  uid: string;
  /** The UID of the cluster that this one replaces. It names one cluster, so it can do no harm when left in place. */
  takeOverFrom?: string;
}

interface Claim {
  uid: string;
  runId: string;
}

/** Waiting cannot help, so it ends the worker. */
export class NameTaken extends PlainError {}

/** Kubernetes has no id for a cluster, but kube-system cannot be deleted and so lasts just as long. */
export async function readClusterUid(api: Api): Promise<string> {
  const namespace = await api.get(NAMESPACES, '', 'kube-system');
  if (!namespace) throw new PlainError('The cluster has no namespace kube-system, whose UID identifies it.');
  return namespace.uid;
}

/** Returns only if the name is this cluster's, and claims one that is free. */
export async function claimName(rollouts: Rollouts, { uid, takeOverFrom }: Claimant): Promise<void> {
  for (;;) {
    const claim = await readClaim(rollouts);
    if (claim?.uid === uid) return;
    if (!claim) await createClaim(rollouts, uid);
    else if (claim.uid === takeOverFrom) await endClaim(rollouts, claim, uid);
    else throw nameTaken(rollouts, claim, uid);
  }
}

async function readClaim(rollouts: Rollouts): Promise<Claim | undefined> {
  const id = claimId(rollouts.cluster);
  const info = await rollouts.describe(id);
  if (info?.status.name !== 'RUNNING') return undefined;
  const memo = memoSchema.safeParse(info.memo).data;
  if (!memo) throw new NameTaken(`The workflow ${id} is not Rollkeeper's. Start the worker with another --cluster.`);
  return { uid: memo.clusterUid, runId: info.runId };
}

/** Of two that race, the first wins, and the next read tells both. */
async function createClaim(rollouts: Rollouts, clusterUid: string): Promise<void> {
  const { cluster } = rollouts;
  await rollouts.call(() =>
    rollouts.temporal.workflow.start(CLAIM, {
      workflowId: claimId(cluster),
      workflowIdConflictPolicy: 'USE_EXISTING',
      taskQueue: UNPOLLED_QUEUE,
      memo: { clusterUid } satisfies z.input<typeof memoSchema>,
      staticSummary: escapeMarkdown(`Keeps the name ${cluster} for the cluster ${clusterUid}. It needs no worker.`),
    }),
  );
}

/** By its run, so that a claim which another replica has made since is left alone. */
async function endClaim(rollouts: Rollouts, { uid, runId }: Claim, successor: string): Promise<void> {
  const obstacle = await whyStillInUse(rollouts);
  if (obstacle) throw new PlainError(`cannot take the name "${rollouts.cluster}" over from ${uid} yet: ${obstacle}`);
  const handle = rollouts.temporal.workflow.getHandle(claimId(rollouts.cluster), runId);
  try {
    await rollouts.call(() => handle.terminate(`Taken over by the cluster ${successor}`));
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}

async function whyStillInUse(rollouts: Rollouts): Promise<string | undefined> {
  if ((await rollouts.lastPolls()).some((time) => Date.now() - time < POLLED_LATELY))
    return `a worker of that cluster has polled in the last ${POLLED_LATELY / SECOND} s`;
  // What was asked of the old cluster, a yolo or a node refresh, must not be done to the new one.
  const query = `TaskQueue = '${taskQueue(rollouts.cluster)}' AND ExecutionStatus = 'Running'`;
  const { count: running } = await rollouts.call(() => rollouts.temporal.workflow.count(query));
  if (running === 0) return undefined;
  return `that cluster has left ${count(running, 'workflow')} running, which this ends: temporal workflow terminate --query "${query}"`;
}

function nameTaken({ cluster, temporal }: Rollouts, claim: Claim, uid: string): NameTaken {
  return new NameTaken(
    `In Temporal's namespace ${temporal.options.namespace}, the name "${cluster}" belongs to another cluster: ` +
      `its kube-system has the UID ${claim.uid}, and this one's has ${uid}. Give this cluster its own name with ` +
      `--cluster. If it replaces the other, start the worker with --take-over-from ${claim.uid}`,
  );
}
