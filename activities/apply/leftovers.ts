import pMap from 'p-map';
import { whyNotPrune } from '../../model/apply/consent.js';
import { identityOf, type Identity } from '../../model/apply/result.js';
import { rankOf } from '../../model/kube/kind-order.js';
import { groupOf } from '../../model/kube/object.js';
import type { Fields } from '../../model/manifest/objects.js';
import { ClusterObject } from './cluster-object.js';
import type { Run } from './run.js';

/** An object that has left the set, and is still in the cluster. */
export interface Leftover {
  target: ClusterObject;
  live: Fields;
}

/** The members of the set, with no namespace on those whose kind has none. */
export function locateMembers({ set, api }: Run): Promise<Identity[]> {
  return pMap(set.members, async (member) => (await ClusterObject.find(api, member)) ?? member, { concurrency: 1 });
}

/** What the inventory has beyond these members, in the order of pruning. */
export async function formerMembers({ inventory }: Run, members: readonly Identity[]): Promise<Identity[]> {
  const present = new Set(members.map(identityOf));
  return (await inventory.read()).filter((one) => !present.has(identityOf(one))).sort((a, b) => rankOf(b) - rankOf(a));
}

/** The leftovers that are still the set's, and have no mark to keep them. */
export async function findPrunable(run: Run): Promise<Leftover[]> {
  const former = await formerMembers(run, await locateMembers(run));
  const found = await pMap(former, (entry) => findLeftover(run, entry), { concurrency: 8 });
  return found.filter((one) => one !== undefined).filter(({ live }) => !whyNotPrune(live, run.stage.owner));
}

/** The version under which an object was applied may no longer be served. */
export async function findLeftover({ api }: Run, entry: Identity): Promise<Leftover | undefined> {
  const read = async (target: ClusterObject | undefined): Promise<Leftover | undefined> => {
    const live = await target?.get();
    return target && live && { target, live };
  };
  const found = await read(await ClusterObject.find(api, entry));
  if (found || groupOf(entry.apiVersion) === '') return found;
  const at = await api.discovery.preferred(groupOf(entry.apiVersion), entry.kind);
  return at && at.apiVersion !== entry.apiVersion ? read(new ClusterObject(api, at, entry)) : undefined;
}
