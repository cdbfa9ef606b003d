/** The workloads that joined a change by hand. No history says that they belong to it, so its workflow lists them. */
import { getClient } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/common';
import { z } from 'zod';
import type { FollowedMember } from '../../model/change/members.js';
import { isOpen, type RestartRecord } from '../../model/restart/record/record.js';
import { ALL_REASONS, type State } from '../../model/status/status.js';

const memoSchema = z.object({ status: z.object({ reason: z.enum(ALL_REASONS), message: z.string() }) });
const ENDED_ABRUPTLY: State = { reason: 'WorkflowEnded', message: 'Its workflow was ended from outside.' };

/** The member as it stands now, or nothing once it has moved on to another rollout. */
export async function followMember(
  member: FollowedMember,
  record: RestartRecord | undefined,
): Promise<FollowedMember | undefined> {
  if (member.ending) return member;
  const { status } = record ?? {};
  const startedAt = status?.checkpoint?.startedAt;
  const isSameRollout = member.startedAt !== undefined && member.startedAt === startedAt;
  const isFirstSight = member.startedAt === undefined;
  if (status && isOpen(record))
    return isSameRollout || isFirstSight ? { ...member, startedAt, revision: status.revision } : undefined;
  if (status && isSameRollout) return { ...member, ending: { reason: status.reason, message: status.message } };

  // The record tells of an earlier rollout, or of none, so Temporal has the last word.
  try {
    const { status: execution, memo } = await getClient().workflow.getHandle(member.id).describe();
    if (execution.name === 'RUNNING') return member;
    return { ...member, ending: memoSchema.safeParse(memo).data?.status ?? ENDED_ABRUPTLY };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
