import { heldBy, whyNotPrune } from '../../model/apply/consent.js';
import { outlookOf } from '../../model/apply/outlook.js';
import { describeObject, resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { PlainError } from '../../model/errors.js';
import { builtInKind, rankOf } from '../../model/kube/kind-order.js';
import { metadataSchema } from '../../model/kube/object.js';
import { valueAt } from '../../model/manifest/patch.js';
import { Dependents } from './dependents.js';
import { findLeftover, formerMembers, locateMembers, type Leftover } from './leftovers.js';
import { describeFinalizers } from './replace.js';
import type { Run } from './run.js';

/** A deletion of a set that is not there is most likely one of a mistyped name. */
export async function requireInventory({ set, inventory, stage }: Run): Promise<void> {
  if (!set.isDeletion || (await inventory.read()).length > 0) return;
  const hint = set.serviceAccount === undefined ? '. If it was applied with --service-account, give that again' : '';
  throw new PlainError(`namespace ${stage.ref.namespace} keeps no set ${set.name}${hint}`);
}

/** What pruning would do once the members are as `planned`. */
export async function planPruning(run: Run, planned: readonly ObjectResult[]): Promise<ObjectResult[]> {
  await requireInventory(run);
  return prune(run, planned, new Dependents(run, outlookOf(run.set.members, planned)), true);
}

/** Deletes what has left the set, and returns what is still there. One that is `pruned` is on its way out. */
export async function pruneObjects(run: Run): Promise<ObjectResult[]> {
  return prune(run, await locateMembers(run), new Dependents(run, outlookOf(run.set.members, [])), false);
}

/** Each object is judged just before its delete, and after those that could depend on it. */
async function prune(
  run: Run,
  members: readonly Identity[],
  dependents: Dependents,
  dryRun: boolean,
): Promise<ObjectResult[]> {
  const { inventory, stage } = run;
  const left = await formerMembers(run, members);
  const staying = left.length > 0 ? [...members, inventory.identity, ...(await inventory.others())] : [];
  const [results, gone]: [ObjectResult[], Identity[]] = [[], []];
  /** A custom resource whose finalizers may need an operator that is pruned with it. */
  let finalizing: Identity | undefined;
  /** Whether a later run has something left to delete. */
  let isUnfinished = false;
  for (const entry of left) {
    const leftover = await findLeftover(run, entry);
    if (!leftover) {
      gone.push(entry);
      continue;
    }
    const { target, live } = leftover;
    const held = heldBy(target, live, staying);
    const kept = whyNotPrune(live, stage.owner) ?? (held && `Deleting it would delete ${describeObject(held)}.`);
    const isDeleted = valueAt(live, ['metadata', 'deletionTimestamp']) !== undefined;
    const message = kept ?? (isDeleted ? undefined : await dependents.whyNeeded(target, live));
    const awaited = finalizing && rankOf(target) < rankOf(finalizing) ? finalizing : undefined;
    const result = message
      ? resultOf(target, { result: 'skipped', message })
      : awaited
        ? resultOf(target, { result: 'pruned', message: `It is deleted once ${describeObject(awaited)} has gone.` })
        : await remove(leftover, dryRun);
    results.push(result);
    isUnfinished ||= kept === undefined;
    if (result.result !== 'pruned') {
      staying.push(target);
      continue;
    }
    // A real delete shows in the cluster. It does nothing to an object that has changed since it was judged.
    if (dryRun || awaited) dependents.dismiss(target);
    else if (!builtInKind(target) && valueAt(live, ['metadata', 'finalizers'])) finalizing ??= target;
  }
  if (dryRun) return results;
  await inventory.update([], gone);
  if (run.set.isDeletion && !isUnfinished) await inventory.remove();
  return results;
}

async function remove({ target, live }: Leftover, dryRun: boolean): Promise<ObjectResult> {
  const { uid, resourceVersion, deletionTimestamp } = metadataSchema.parse(live.metadata);
  // The version too, so that an object which was marked or taken over since it was read is kept.
  const preconditions = { uid, resourceVersion: dryRun ? undefined : resourceVersion };
  const refusal = deletionTimestamp === undefined ? await target.delete({ preconditions }, dryRun) : undefined;
  if (refusal) return target.failure(refusal, [live]);
  return resultOf(target, { result: 'pruned', message: dryRun ? undefined : describeFinalizers(live) });
}
