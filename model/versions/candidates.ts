/** A new pod has no name yet, so a rollout chooses its pods by count: so many may be on the current content. */
import { SECOND } from '../duration.js';
import type { Classification } from '../restart/classify.js';
import { isOpen, type RestartRecord } from '../restart/record/record.js';

/** A pod that has not shown in the cache by then was refused, as by a quota, and its controller will ask again. */
const IN_FLIGHT = SECOND;

/** The pods of one batch that a webhook has let have the candidate. */
export interface Tally {
  batch: string;
  count: number;
  at: number;
}

/** A pause, a halt and an ending take back what a batch has not used. */
export function isStartingPods(record: RestartRecord | undefined): boolean {
  const { phase, checkpoint } = record?.status ?? {};
  return isOpen(record) && !record?.paused && phase !== 'Halted' && checkpoint?.chosen !== undefined;
}

/** The tally with one more pod, if the rollout has chosen one more. Any of the `unseen` pods may be a chosen one. */
export function choosePod(
  state: Classification,
  unseen: number,
  last: Tally | undefined,
  now: number,
): Tally | undefined {
  const { record, revision, upToDate } = state;
  const { checkpoint } = record.status ?? {};
  if (!isStartingPods(record) || record.cancelled === revision || checkpoint?.revision !== revision) return undefined;
  const batch = `${revision} ${checkpoint.batch?.at}`;
  const admitted = last?.batch === batch && now < last.at + IN_FLIGHT ? last.count : 0;
  const count = Math.max(upToDate.length + unseen, admitted) + 1;
  return count <= (checkpoint.chosen ?? 0) ? { batch, count, at: now } : undefined;
}
