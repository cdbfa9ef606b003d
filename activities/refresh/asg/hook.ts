/** The lifecycle hook that a refresh adds to a group for its own time. */
import type { Entry } from '../../../kube/refresh/register.js';
import { PlainError } from '../../../model/errors.js';
import { OWN_HOOK } from '../../../model/refresh/group.js';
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

/** Removing a hook lets go whatever waits behind it. So our refresh is stopped first, and those instances are drained. */
export async function removeHook(deps: RefreshDependencies, entry: Entry): Promise<boolean> {
  const { account, id, drainTimeout: timeout } = entry;
  const { name, drainHook } = entry.group;
  if (drainHook !== OWN_HOOK) return true;
  const aws = await deps.aws(account);
  const lookedAt = Date.now();
  const ours = id === undefined ? undefined : (await aws.refreshes(name, id).catch(unlessGone))?.find(isActive);
  if (ours && isCancellable(ours)) await aws.cancel(name, lookedAt);
  const [group] = await aws.groups({ name });
  if (!group || !(await aws.terminationHooks(name)).includes(OWN_HOOK)) return true;

  const orders = { account, hook: OWN_HOOK, timeout, overrides: false, isOurs: true, mayBegin: Infinity, yolo: false };
  if ((await drainGroup(deps, orders, group, {})).pending.length > 0 || ours) return false;
  await aws.deleteHook(name, OWN_HOOK);
  return true;
}

function unlessGone(error: unknown): undefined {
  if (error instanceof AwsError && error.code === 'ValidationError') return undefined;
  throw error;
}
