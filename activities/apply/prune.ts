import pMap from 'p-map';
import { ignore } from '../../kube/errors.js';
import { heldBy, whyNotPrune } from '../../model/apply/consent.js';
import { builtInKind, rankOf } from '../../model/apply/order.js';
import { describeObject, identityOf, resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import type { Fields } from '../../model/manifest/objects.js';
import { groupOf, metadataSchema } from '../../model/object.js';
import { Inventory } from './inventory.js';
import { describeFinalizers } from './replace.js';
import type { Run } from './run.js';
import { Subject } from './subject.js';

interface Leftover {
  subject: Subject;
  live: Fields;
}

export async function planPruning(run: Run, members: readonly Identity[]): Promise<ObjectResult[]> {
  return prune(run, members, true);
}

/** Deletes what has left the set, and returns what is still there. One that is `pruned` is on its way out. */
export async function pruneObjects(run: Run): Promise<ObjectResult[]> {
  const members = await pMap(run.set.members, async (member) => (await Subject.find(run.api, member)) ?? member, {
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
  for (const entry of left) {
    const leftover = await find(run, entry);
    if (!leftover) {
      gone.push(entry);
      continue;
    }
    const { subject, live } = leftover;
    const held = heldBy(subject, live, staying);
    const message =
      whyNotPrune(live, stage.owner) ??
      (held && `Deleting it would delete ${describeObject(held)}.`) ??
      (await whyTenanted(run, subject));
    const result = message ? resultOf(subject, { result: 'skipped', message }) : await remove(leftover, dryRun);
    if (result.result !== 'pruned') staying.push(subject);
    results.push(result);
  }
  if (!dryRun) await inventory.update([], gone);
  return results;
}

/** A Namespace may keep the inventories of its own sets. They are read with the deleter's rights, as the worker may have none there. */
async function whyTenanted({ api, stage }: Run, subject: Subject): Promise<string | undefined> {
  if (builtInKind(subject) !== 'Namespace') return undefined;
  const members = await new Inventory(api, stage.ref).others(subject.name).catch(ignore(403));
  if (!members) return 'Other sets may be kept in it: to tell takes the right to list its ConfigMaps.';
  return members[0] && `It keeps the inventory of another set, with ${describeObject(members[0])}.`;
}

async function remove({ subject, live }: Leftover, dryRun: boolean): Promise<ObjectResult> {
  const { uid, resourceVersion, deletionTimestamp } = metadataSchema.parse(live.metadata);
  // The version too, so that an object which was marked or taken over since the look is spared.
  const preconditions = { uid, resourceVersion: dryRun ? undefined : resourceVersion };
  const refusal = deletionTimestamp === undefined ? await subject.delete({ preconditions }, dryRun) : undefined;
  if (refusal) return subject.failure(refusal, [live]);
  return resultOf(subject, { result: 'pruned', message: dryRun ? undefined : describeFinalizers(live) });
}

/** The version under which an object was applied may no longer be served. */
async function find({ api }: Run, entry: Identity): Promise<Leftover | undefined> {
  const look = async (subject: Subject | undefined): Promise<Leftover | undefined> => {
    const live = await subject?.get();
    return subject && live && { subject, live };
  };
  const found = await look(await Subject.find(api, entry));
  if (found || groupOf(entry.apiVersion) === '') return found;
  const at = await api.discovery.preferred(groupOf(entry.apiVersion), entry.kind);
  return at && at.apiVersion !== entry.apiVersion ? look(new Subject(api, at, entry)) : undefined;
}
