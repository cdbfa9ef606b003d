import { formatDuration } from '../duration.js';
import type { State } from '../status.js';
import { describeTime } from '../text.js';

/** What we send to AWS. One that the user did not set is left out, so that the group's own applies. */
export interface Preferences {
  MinHealthyPercentage: number;
  MaxHealthyPercentage?: number;
  InstanceWarmup?: number;
  SkipMatching?: boolean;
}

/** An instance refresh, by AWS's own record. Lists of them are newest first. */
export interface Refresh {
  id: string;
  group: string;
  status: string;
  reason?: string;
  percent?: number;
  startedAt: number;
  endedAt?: number;
  preferences: Partial<Preferences>;
}

const FINISHED = ['Successful', 'Failed', 'Cancelled', 'RollbackSuccessful', 'RollbackFailed'];

/** A status that we do not know counts as active, since nothing may start beside it. */
export function isActive({ status }: Refresh): boolean {
  return !FINISHED.includes(status);
}

export function isCancellable({ status }: Refresh): boolean {
  return status === 'Pending' || status === 'InProgress' || status === 'Baking';
}

/** When the cooldown ends, if it has not yet. */
export function cooldownEnd(refreshes: readonly Refresh[], cooldown: number, now: number): number | undefined {
  const ends = refreshes.filter((one) => !isActive(one)).map(({ endedAt, startedAt }) => endedAt ?? startedAt);
  const end = Math.max(...ends) + cooldown;
  return end > now ? end : undefined;
}

/** Why a group may not be refreshed now. For a master, `siblings` are the refreshes of the other masters. */
export function whyNotYet(
  own: readonly Refresh[],
  siblings: readonly Refresh[],
  cooldown: number,
  now: number,
): State | undefined {
  const other = own.find(isActive) ?? siblings.find(isActive);
  if (other) {
    const role = own.includes(other) ? other.group : `${other.group}, another master of the same cluster,`;
    return { reason: 'OtherRefresh', message: `${role} is in a refresh that is not this request's (${other.id}).` };
  }
  const end = cooldownEnd(own, cooldown, now);
  if (end === undefined) return undefined;
  const last = `${own[0]?.group ?? ''} was refreshed less than ${formatDuration(cooldown)} ago`;
  return {
    reason: 'Cooldown',
    message: `${last}. Waiting until ${describeTime(end)}.`,
    until: new Date(end).toISOString(),
  };
}

/** The refreshes that began after the one that was newest. */
export function newerThan(refreshes: readonly Refresh[], newest: string | undefined): Refresh[] {
  const at = refreshes.findIndex(({ id }) => id === newest);
  return refreshes.slice(0, at === -1 ? undefined : at);
}

/** After a Start whose reply was lost: the refresh that it made, if it made one. */
export function claim(newer: readonly Refresh[], sent: Preferences): Refresh | undefined {
  const keys = Object.keys(sent) as (keyof Preferences)[];
  return newer.findLast(({ preferences }) => keys.every((key) => [undefined, preferences[key]].includes(sent[key])));
}

/** How our own refresh stands. Only `Successful` is success: a percentage proves nothing. */
export function stateOf(refresh: Refresh, cancelAsked: boolean): State {
  const { group, status, reason, percent = 0 } = refresh;
  const says = reason ? ` AWS says: ${reason}` : '';
  if (isActive(refresh)) {
    const message = `The refresh of ${group} is ${status}, at ${percent}%.${says}`;
    return { reason: status === 'Cancelling' || cancelAsked ? 'Cancelling' : 'Refreshing', message };
  }
  if (status === 'Successful') return { reason: 'Refreshed', message: `Refreshed ${group}.` };
  if (status !== 'Cancelled')
    return { reason: 'RefreshFailed', message: `The refresh of ${group} ended as ${status}.${says}` };
  return cancelAsked
    ? { reason: 'CancelRequested', message: `The refresh of ${group} was cancelled by request.${says}` }
    : { reason: 'CancelledOutside', message: `The refresh of ${group} was cancelled outside Rollkeeper.${says}` };
}
