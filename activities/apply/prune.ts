import pMap from 'p-map';
import { ignore } from '../../kube/errors.js';
import { heldBy, whyNotPrune } from '../../model/apply/consent.js';
import { builtInKind, rankOf } from '../../model/apply/order.js';
import { describeObject, identityOf, resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import type { Fields } from '../../model/manifest/objects.js';
import { PlainError } from '../../model/errors.js';
import { valueAt } from '../../model/manifest/patch.js';
import { groupOf, metadataSchema } from '../../model/kube/object.js';
import { Inventory } from './inventory.js';
import { describeFinalizers } from './replace.js';
import type { Run } from './run.js';
import { ClusterObject } from './cluster-object.js';

interface Leftover {
  target: ClusterObject;
  live: Fields;
}

/** A deletion of a set that is not there is most likely one of a mistyped name. */
export async function requireInventory({ set, inventory, stage }: Run): Promise<void> {
  if (!set.isDeletion || (await inventory.read()).length > 0) return;
  const hint = set.serviceAccount === undefined ? '. If it was applied with --service-account, give that again' : '';
  throw new PlainError(`namespace ${stage.ref.namespace} keeps no set ${set.name}${hint}`);
}

export async function planPruning(run: Run, members: readonly Identity[]): Promise<ObjectResult[]> {
  await requireInventory(run);
  return prune(run, members, true);
}

/** Deletes what has left the set, and returns what is still there. One that is `pruned` is on its way out. */
export async function pruneObjects(run: Run): Promise<ObjectResult[]> {
  const members = await pMap(run.set.members, async (member) => (await ClusterObject.find(run.api, member)) ?? member, {
    concurrency: 1,
  });
  return prune(run, members, false);
}

async function prune(run: Run, members: readonly Identity[], dryRun: boolean): Promise<ObjectResult[]> {
  const { inventory, stage } = run;
  const present = new Set(members.map(identityOf));
  const left = (await inventory.read())
    .filter((one) => !present.has(identityOf(one)))
    .sort((a, b) => rankOf(b) - rankOf(a));
  const staying = left.length > 0 ? [...members, inventory.identity, ...(await inventory.others())] : [];
  const [results, gone]: [ObjectResult[], Identity[]] = [[], []];
  /** A custom resource whose finalizers may need an operator that is pruned with it. */
  let finalizing: Identity | undefined;
  for (const entry of left) {
    const leftover = await find(run, entry);
    if (!leftover) {
      gone.push(entry);
      continue;
    }
    const { target, live } = leftover;
    const held = heldBy(target, live, staying);
    const message =
      whyNotPrune(live, stage.owner) ??
      (held && `Deleting it would delete ${describeObject(held)}.`) ??
      (await whyTenanted(run, target));
    const result = message
      ? resultOf(target, { result: 'skipped', message })
      : finalizing && rankOf(target) < rankOf(finalizing)
        ? resultOf(target, { result: 'pruned', message: `It is deleted once ${describeObject(finalizing)} has gone.` })
        : await remove(leftover, dryRun);
    if (result.result !== 'pruned') staying.push(target);
    else if (!dryRun && !builtInKind(target) && valueAt(live, ['metadata', 'finalizers'])) finalizing ??= target;
    results.push(result);
  }
  if (dryRun) return results;
  await inventory.update([], gone);
  if (run.set.isDeletion && results.every(({ result }) => result === 'skipped')) await inventory.remove();
  return results;
}

/** A Namespace may keep the inventories of its own sets. They are read with the deleter's rights, as the worker may have none there. */
async function whyTenanted({ api, stage }: Run, target: ClusterObject): Promise<string | undefined> {
  if (builtInKind(target) !== 'Namespace') return undefined;
  const members = await new Inventory(api, stage.ref).others(target.name).catch(ignore(403));
  if (!members) return 'Other sets may be kept in it: to tell takes the right to list its ConfigMaps.';
  return members[0] && `It keeps the inventory of another set, with ${describeObject(members[0])}.`;
}

async function remove({ target, live }: Leftover, dryRun: boolean): Promise<ObjectResult> {
  const { uid, resourceVersion, deletionTimestamp } = metadataSchema.parse(live.metadata);
  // The version too, so that an object which was marked or taken over since it was read is kept.
  const preconditions = { uid, resourceVersion: dryRun ? undefined : resourceVersion };
  const refusal = deletionTimestamp === undefined ? await target.delete({ preconditions }, dryRun) : undefined;
  if (refusal) return target.failure(refusal, [live]);
  return resultOf(target, { result: 'pruned', message: dryRun ? undefined : describeFinalizers(live) });
}

/** The version under which an object was applied may no longer be served. */
async function find({ api }: Run, entry: Identity): Promise<Leftover | undefined> {
  const read = async (target: ClusterObject | undefined): Promise<Leftover | undefined> => {
    const live = await target?.get();
    return target && live && { target, live };
  };
  const found = await read(await ClusterObject.find(api, entry));
  if (found || groupOf(entry.apiVersion) === '') return found;
  const at = await api.discovery.preferred(groupOf(entry.apiVersion), entry.kind);
  return at && at.apiVersion !== entry.apiVersion ? read(new ClusterObject(api, at, entry)) : undefined;
}
