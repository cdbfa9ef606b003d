import { formatDuration } from '../duration.js';
import type { State } from '../status/status.js';
import { describeTime, enumerate } from '../text.js';
import type { Group } from './group.js';
import { DEFAULT_MIN_HEALTHY, type RefreshSettings } from './request.js';

/** What we send to AWS. One that the user did not set is left out, so that the group's own applies. */
export interface Preferences {
  MinHealthyPercentage?: number;
  MaxHealthyPercentage?: number;
  InstanceWarmup?: number;
  SkipMatching?: boolean;
}

/** Our default would override a maintenance policy, so it goes only to a group that has none. */
export function preferencesFor(settings: RefreshSettings, { minHealthy: own }: Pick<Group, 'minHealthy'>): Preferences {
  const { minHealthy, maxHealthy, warmup, skipMatching } = settings;
  // AWS takes a maximum only beside a minimum that is at most 100 below it.
  const besideMaximum = maxHealthy === undefined ? undefined : Math.max(own ?? 0, maxHealthy - 100);
  return {
    MinHealthyPercentage: minHealthy ?? (own === undefined ? DEFAULT_MIN_HEALTHY : besideMaximum),
    MaxHealthyPercentage: maxHealthy,
    InstanceWarmup: warmup,
    SkipMatching: skipMatching,
  };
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

/** What we know of our refresh, and AWS does not. */
export interface Findings {
  cancelled: boolean;
  /** A sentence on each node that still has pods. */
  draining: string[];
  /** An instance is kept behind its hook until the replacements have joined or passed. */
  isHolding: boolean;
  /** A sentence on the replacements that have yet to join. */
  awaited?: string;
  /** The wait for the pods of those that have. */
  unproven?: State;
  failure?: string;
  /** A sentence on the masters that are kept behind the hook for etcd's sake. */
  quorum?: string;
  /** The instances that are kept there after a failure. */
  spared?: string[];
}

/** How our own refresh stands. It has succeeded once AWS says so, and the replacements have joined and passed. */
export function standingOf(refresh: Refresh, findings: Findings): State {
  const { cancelled, draining, isHolding, awaited, unproven, failure, quorum, spared = [] } = findings;
  const lead = failure === undefined ? '' : `${failure} `;
  if (draining.length > 0) return { reason: 'Draining', message: lead + enumerate(draining, 3, ' ') };
  if (quorum !== undefined && awaited === undefined)
    return { reason: 'DeadNode', message: `${lead}${quorum} Repair or replace the masters that are missing.` };
  if (spared.length > 0) {
    const kept = `AWS has also taken ${enumerate(spared)}, which stay behind the hook with their pods for as long as AWS allows.`;
    return {
      reason: 'NodesFailed',
      message: `${lead}${kept} Make room for those pods, and cancel to have them drained.`,
    };
  }
  const state = stateOf(refresh, cancelled);
  if (failure !== undefined) {
    if (isActive(refresh)) return { reason: 'Cancelling', message: `${lead}Cancelling the refresh.` };
    const advice = "AWS puts no instance back: check the group's image and user data.";
    return { reason: 'NotReady', message: `${lead}The refresh ended as ${refresh.status}. ${advice}` };
  }
  if (awaited === undefined) {
    const mayGoOn = isHolding || isActive(refresh) || state.reason === 'Refreshed';
    return unproven && mayGoOn ? unproven : state;
  }
  if (isHolding) return { reason: 'AwaitingReplacements', message: `${awaited} The next drain waits for them.` };
  if (state.reason !== 'Refreshed')
    return isActive(refresh) ? { ...state, message: `${state.message} ${awaited}` } : state;
  return cancelled
    ? { reason: 'CancelRequested', message: `Cancelled before the replacements in ${refresh.group} had joined.` }
    : { reason: 'AwaitingReplacements', message: awaited };
}

/** By AWS's word alone. Only `Successful` is success: a percentage proves nothing. */
function stateOf(refresh: Refresh, cancelAsked: boolean): State {
  const { group, status, reason, percent = 0 } = refresh;
  const says = reason ? ` AWS says: ${reason}` : '';
  if (isActive(refresh)) {
    const asked = cancelAsked ? ' AWS has been asked to cancel it.' : '';
    const message = `The refresh of ${group} is ${status}, at ${percent}%.${asked}${says}`;
    return { reason: status === 'Cancelling' || cancelAsked ? 'Cancelling' : 'Refreshing', message };
  }
  if (status === 'Successful') return { reason: 'Refreshed', message: `Refreshed ${group}.` };
  if (status !== 'Cancelled')
    return { reason: 'RefreshFailed', message: `The refresh of ${group} ended as ${status}.${says}` };
  return cancelAsked
    ? { reason: 'CancelRequested', message: `The refresh of ${group} was cancelled by request.${says}` }
    : { reason: 'CancelledOutside', message: `The refresh of ${group} was cancelled outside Rollkeeper.${says}` };
}
