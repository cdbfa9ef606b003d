/** Edits that no rollout has taken up yet, as told by someone who has no digest key. */
import { splitSource, WATCH_FLAGS } from '../kube/reference.js';
import { followedSources, type Classification } from '../restart/classify.js';
import type { ObservedSource } from '../restart/observation.js';
import { needsRollout } from '../restart/facts.js';
import { isOpen } from '../restart/record/record.js';
import type { RolloutState } from '../restart/step.js';
import type { State } from '../status/status.js';

/** A history that 0.1.0 wrote names no version, and a SecretProviderClass changes through its mounts. */
export function isUnrecorded({ source, history }: ObservedSource): boolean {
  if (history?.sourceVersion === undefined || history.mounts || source === 'unreadable') return false;
  return history.sourceVersion !== (source?.resourceVersion ?? '');
}

export function whyUnrecorded(source: ObservedSource): State | undefined {
  if (!isUnrecorded(source)) return undefined;
  return {
    reason: 'Recording',
    message: `Waiting for a worker to record the latest write to ${source.id}. If that lasts, none is running.`,
  };
}

/** A source has a history from the moment that a pod reads it, if it is known to be watched. */
export function lacksHistory({ live }: Classification, { id, source, history, watched }: ObservedSource): boolean {
  const isRead = live.some(({ reads }) => reads.some((read) => read.source === id));
  return watched === true && source !== undefined && !history && isRead;
}

export function describeUnknown({ id }: ObservedSource): string {
  return `No worker has recorded ${id}. If that lasts, no worker is running, or the source has a NotRecorded event that says why.`;
}

export function whyUnwatched({ id, unwatched }: ObservedSource): string | undefined {
  const flag = WATCH_FLAGS[splitSource(id).kind] ?? '';
  return (
    unwatched &&
    `${id} is ${unwatched === 'never' ? 'not' : 'no longer'} watched, so its edits restart nothing. The worker needs ${flag}.`
  );
}

/** The record tells of an earlier rollout, or of none, and there is a newer edit. */
export function whyNotBegun(state: RolloutState): State | undefined {
  if (isOpen(state.stored)) return undefined;
  const followed = followedSources(state);
  const unknown = followed.find((source) => lacksHistory(state, source));
  if (unknown) return { reason: 'Recording', message: describeUnknown(unknown) };
  const unrecorded = followed.map(whyUnrecorded).find(Boolean);
  if (unrecorded || state.stale.length === 0 || !needsRollout(state)) return unrecorded;
  const message =
    'A rollout is due and has not begun. If that lasts a minute, no worker is running, or it runs with --dry-run.';
  return { reason: 'Starting', message };
}
