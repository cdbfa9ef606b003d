/** What a rollout makes of pods that read snapshots. */
import { backoff, type Backoff } from '../backoff.js';
import { HOUR, SECOND } from '../duration.js';
import { namesOf, type Pod } from '../kube/pod.js';
import { isPinned, type History } from '../source/history.js';
import { readsWithdrawn } from '../source/snapshot-pins.js';
import { bindingOf, describeWithdrawal } from '../source/versions.js';
import { followedSources, type Classification } from './classify.js';
import type { RestartRecord } from './record/record.js';
import type { NextStep, Obstacle, RolloutState } from './step.js';

const TRY_AGAIN: Backoff = { first: 15 * SECOND, longest: HOUR };

export function readsSnapshots({ sources }: Classification): boolean {
  return sources.some(({ history }) => history?.versions?.isOn);
}

/** The same record comes back if it has this count of pods that may be on its revision. */
export function withChosen(record: RestartRecord, chosen: number | undefined): RestartRecord {
  const { status } = record;
  if (!status?.checkpoint || status.checkpoint.chosen === chosen) return record;
  return { ...record, status: { ...status, checkpoint: { ...status.checkpoint, chosen } } };
}

/** It is stale, and has just what any new pod of its template is given: the last content that passed. */
export function holdsPassedContent({ causes, record }: Classification, pod: Pod): boolean {
  const behind = causes.map(({ history }) => history).filter((history) => isPinned(history, pod.uid));
  return behind.length > 0 && !record.request?.pods.includes(pod.uid) && behind.every((one) => isOnBinding(one, pod));
}

export function isOnBinding({ source, versions }: History, pod: Pod): boolean {
  const digest = pod.snapshots?.get(source);
  return digest !== undefined && digest === bindingOf(versions, pod)?.digest;
}

/** Only the webhook keeps a replacement from what a withdrawn source holds. One that got past it shows that it is away. */
export function unversionedReplacement(state: RolloutState): Obstacle | undefined {
  const { causes, stale, checkpoint, now } = state;
  const { batch } = checkpoint;
  for (const { history } of causes) {
    const { source, versions } = history;
    if (!versions?.withdrawal) continue;
    const withdrawn = `revision ${versions.withdrawal.revision} of ${source}, which is withdrawn`;
    if (!versions.isOn) return `Versioned config is off, so a new pod would read ${withdrawn}. Correct ${source}.`;
    const slipped = stale.filter((pod) => batch && pod.createdAt > batch.at - SECOND && readsWithdrawn(history, pod));
    const retryAt = batch && slipped.length > 0 ? batch.at + backoff(batch.number, TRY_AGAIN) : 0;
    if (now < retryAt)
      return {
        message: `The webhook gave no snapshot to ${namesOf(slipped)}, and so it reads ${withdrawn}. Correct ${source}, or mend the webhook.`,
        until: new Date(retryAt).toISOString(),
      };
  }
  return undefined;
}

export function withdrawalsOf(state: Classification): string[] {
  return followedSources(state).flatMap(({ id, history }) => {
    const { withdrawal } = history?.versions ?? {};
    return withdrawal ? describeWithdrawal(id, withdrawal) : [];
  });
}

/** An ending that sounds like a success must not hide that the pods run something else than was deployed. */
export function withWithdrawals(state: Classification, step: NextStep): NextStep {
  const untold = step.action.do === 'finish' ? withdrawalsOf(state).filter((one) => !step.message.includes(one)) : [];
  return untold.length > 0 ? { ...step, message: [step.message, ...untold].join(' ') } : step;
}
