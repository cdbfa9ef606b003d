/** The lifecycle hook that a refresh adds to a group for its own time, and what must happen before that can go. */
import { cachedNodes } from '../../../kube/refresh/nodes.js';
import type { Entry } from '../../../kube/refresh/register.js';
import { PlainError } from '../../../model/errors.js';
import { OWN_HOOK } from '../../../model/refresh/group.js';
import { whyQuorumNeedsWaiting } from '../../../model/refresh/joining.js';
import { isActive, isCancellable } from '../../../model/refresh/rules.js';
import { AwsError } from '../aws-error.js';
import type { RefreshDependencies } from '../dependencies.js';
import type { AutoScaling } from './client.js';
import { drainGroup } from './waiting.js';

/** A hook that could not be removed would delay every later termination, so that right is tried first. */
export async function addHook(aws: AutoScaling, group: string): Promise<void> {
  if (!(await aws.terminationHooks(group)).includes(OWN_HOOK))
    await aws.deleteHook(group, OWN_HOOK).catch(explainDenial(group, 'DeleteLifecycleHook'));
  await aws.putHook(group, OWN_HOOK).catch(explainDenial(group, 'PutLifecycleHook'));
}

function explainDenial(group: string, action: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof AwsError && error.code.startsWith('AccessDenied'))) throw error;
    throw new PlainError(
      `draining the nodes of ${group} takes a lifecycle hook, and the worker lacks the right autoscaling:${action}. ` +
        'Grant that, or name a hook of your own with --drain-hook. With --no-drain, AWS terminates nodes under their pods',
    );
  };
}

/**
 * Stops our refresh, and drains the instances that wait, since removing a hook lets them go. With no id on record,
 * a refresh that runs may be ours or not: it is drained to its end, and not cancelled.
 */
export async function windUp(deps: RefreshDependencies, entry: Entry, isUnstarted = false): Promise<boolean> {
  const { account, id, drainTimeout: timeout } = entry;
  const { name, drainHook: hook = '' } = entry.group;
  const aws = await deps.aws(account);
  const lookedAt = Date.now();
  const active = isUnstarted ? undefined : (await aws.refreshes(name, id).catch(unlessGone))?.find(isActive);
  if (active && id !== undefined && isCancellable(active)) await aws.cancel(name, lookedAt);
  const [group] = await aws.groups({ name });
  if (!group || !(await aws.terminationHooks(name)).includes(hook)) return true;

  const mayBegin = whyQuorumNeedsWaiting(group, cachedNodes(deps.cache)) === undefined ? Infinity : 0;
  const orders = { account, hook, timeout, overrides: false, isOurs: true, mayBegin, yolo: false };
  const { pending, isHolding, error } = await drainGroup(deps, orders, group, {});
  if (error) throw error;
  if (active || isHolding || pending.length > 0) return false;
  if (hook === OWN_HOOK) await aws.deleteHook(name, hook);
  return true;
}

function unlessGone(error: unknown): undefined {
  if (error instanceof AwsError && error.code === 'ValidationError') return undefined;
  throw error;
}
