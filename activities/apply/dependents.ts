import pMap from 'p-map';
import { z } from 'zod';
import { Census, type User } from '../../kube/apply/census.js';
import { hasCode } from '../../kube/errors.js';
import { CLAIMS } from '../../kube/resources.js';
import { keepMarkOf } from '../../model/apply/consent.js';
import { isAmong, isNeedable } from '../../model/apply/needs.js';
import type { Outlook } from '../../model/apply/outlook.js';
import { isIncidental, type Resident } from '../../model/apply/resident.js';
import { describeObject, identityOf, type Identity } from '../../model/apply/result.js';
import { sortedUnique } from '../../model/collections.js';
import { SECOND } from '../../model/duration.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { nameOf } from '../../model/kube/object.js';
import type { Fields } from '../../model/manifest/objects.js';
import { valueAt } from '../../model/manifest/patch.js';
import { enumerate } from '../../model/text.js';
import { Inventory } from './inventory.js';
import { Lineage } from './lineage.js';
import type { Run } from './run.js';

/** Thousands of sources may be pruned at once, and a namespace's workloads cannot be listed for each. */
const FRESH = SECOND;

const claimRefSchema = z.object({ namespace: z.string(), name: z.string(), uid: z.string().optional() });
const definedSchema = z.object({ group: z.string(), names: z.object({ kind: z.string() }) });

/** Finds what stays in the cluster, and would break or be lost if an object were deleted. */
export class Dependents {
  private readonly census: Census;
  private readonly lineage: Lineage;
  private readonly pruned = new Set<string>();
  private readonly listed = new Map<string, { users: User[]; at: number }>();

  constructor(
    private readonly run: Run,
    private readonly outlook: Outlook,
  ) {
    this.census = new Census(run.api, run.worker.api);
    this.lineage = new Lineage(this.census);
  }

  /** From now on, neither this object nor what it owns is a reason to keep another. */
  dismiss(object: Identity): void {
    this.pruned.add(identityOf(object));
  }

  /** Why the object must stay for now. Not being able to tell is a reason. */
  async whyNeeded(target: Identity, live: Fields): Promise<string | undefined> {
    try {
      return await this.ask(target, live);
    } catch (error) {
      // An aggregated API that is down would keep the namespace from going, too.
      if (!hasCode(error, 403) && !(hasCode(error, 503) && target.kind === 'Namespace')) throw error;
      return `There is no telling what depends on it: ${error.message}. Fix that, and run this again.`;
    }
  }

  private async ask(target: Identity, live: Fields): Promise<string | undefined> {
    switch (builtInKind(target)) {
      case 'Namespace':
        return (await this.whyTenanted(target)) ?? describeLoss(await this.contentsOf(target));
      case 'CustomResourceDefinition':
        return describeLoss(await this.instancesOf(live));
      case 'StatefulSet':
        return describeLoss(await this.keptClaimsOf(target, live), 'Apply it with whenDeleted: Retain first');
      case 'PersistentVolume':
        return describeNeed((await this.claimsOn(live)).map(describeObject));
      default:
        return isNeedable(target) ? describeNeed(await this.usersOf(target)) : undefined;
    }
  }

  private readonly isPruned = (one: Identity): boolean => this.pruned.has(identityOf(one));

  private async usersOf(target: Identity, leaving?: Identity): Promise<string[]> {
    const { declared, isSuperseded, renewsPods } = this.outlook;
    const present = (await this.listUsers(target))
      .filter((one) => isAmong(one.needs, target) && !isSuperseded(one))
      .map(asExpected);
    const goes = (one: Resident): boolean =>
      this.isPruned(one) || renewsPods(one) || identityOf(one) === (leaving && identityOf(leaving));
    const staying = await pMap(await this.lineage.survivors(present, goes), (one) => this.lineage.rootOf(one));
    const coming = declared.filter((one) => one.namespace === target.namespace && isAmong(one.needs, target));
    return [...staying, ...coming].map(nameOf);
  }

  /** A claim's data cannot be applied again, so it always gets a look of its own. */
  private async listUsers({ kind, namespace }: Identity): Promise<User[]> {
    const last = this.listed.get(namespace);
    if (last && kind !== CLAIMS.kind && Date.now() - last.at < FRESH) return last.users;
    const users = await this.census.users(namespace);
    this.listed.set(namespace, { users, at: Date.now() });
    return users;
  }

  private async claimsOn(volume: Fields): Promise<Identity[]> {
    const reference = claimRefSchema.safeParse(valueAt(volume, ['spec', 'claimRef'])).data;
    if (!reference) return [];
    const claims = await this.census.ofKind(CLAIMS, reference.namespace);
    const bound = claims.filter(({ name, uid }) => name === reference.name && uid === (reference.uid ?? uid));
    return this.lineage.survivors(bound, this.isPruned);
  }

  /** Under `whenDeleted: Delete` a StatefulSet owns its claims, which then go without being pruned themselves. */
  private async keptClaimsOf(target: Identity, live: Fields): Promise<Identity[]> {
    if (valueAt(live, ['spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted']) !== 'Delete') return [];
    const claims = await this.census.ofKind(CLAIMS, target.namespace);
    const kept = [];
    for (const claim of claims.filter(({ owners }) => owners.map(identityOf).includes(identityOf(target))))
      if (keepMarkOf(claim) !== undefined || (await this.usersOf(claim, target)).length > 0) kept.push(claim);
    return kept;
  }

  private async contentsOf({ name }: Identity): Promise<Identity[]> {
    const goes = (one: Resident): boolean => this.isPruned(one) || (isIncidental(one) && !keepMarkOf(one));
    const survivors = await this.lineage.survivors(await this.census.contents(name), goes);
    // A message has room for few, and an owner says more than its dependents.
    return survivors.sort((a, b) => a.owners.length - b.owners.length);
  }

  private async instancesOf(definition: Fields): Promise<Identity[]> {
    const { group, names } = definedSchema.parse(definition.spec);
    const at = await this.run.api.discovery.preferred(group, names.kind);
    return at ? this.lineage.survivors(await this.census.ofKind(at, ''), this.isPruned) : [];
  }

  /** A Namespace may keep the inventories of its own sets. They are read with the deleter's rights, as the worker may have none there. */
  private async whyTenanted({ name }: Identity): Promise<string | undefined> {
    const [member] = await new Inventory(this.run.api, this.run.stage.ref).others(name);
    return member && `It keeps the inventory of another set, with ${describeObject(member)}.`;
  }
}

/** An operator's template cannot be read, so what it has deleted is expected to come back as it was. */
function asExpected(user: User): User {
  return user.owners.some((owner) => builtInKind(owner) === undefined) ? { ...user, isDeleted: false } : user;
}

function describeNeed(users: string[]): string | undefined {
  if (users.length === 0) return undefined;
  return `It is needed by ${enumerate(sortedUnique(users))}. Put it back in the set, or run this again once nothing needs it.`;
}

function describeLoss(objects: Identity[], wayOut = 'Move or delete that first'): string | undefined {
  if (objects.length === 0) return undefined;
  return `Deleting it would delete ${enumerate(objects.map(describeObject))}. ${wayOut}, and run this again.`;
}
