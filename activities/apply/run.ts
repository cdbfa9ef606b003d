import type { Api } from '../../kube/api.js';
import { Stage, type StageRef } from '../../kube/apply/stage.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import type { SetMember, StagedSet } from '../../model/apply/set.js';
import { MINUTE } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { Inventory } from './inventory.js';
import { ClusterObject } from './cluster-object.js';
import type { Meter } from '../meter.js';

/** What the apply activities are built from. */
export interface ApplyDependencies extends ClusterContext {
  meter: Meter;
  flags: { manifestApply: boolean };
}

/** A staged set, with the rights under which it is applied. Its stage and inventory are kept with the worker's own. */
export interface Run {
  set: StagedSet;
  api: Api;
  stage: Stage;
  inventory: Inventory;
  /** Only to read what surrounds the set's objects. */
  worker: ClusterContext;
}

/** Opens stages. A set is kept in memory for a minute, as each step of an apply needs it. */
export function opener(worker: ApplyDependencies): (ref: StageRef) => Promise<Run> {
  const { api, systemNamespace, flags } = worker;
  const loaded = new Map<string, StagedSet>();
  return async (ref) => {
    if (!flags.manifestApply) throw new PlainError('the worker runs without --manifest-apply');
    const [stage, key] = [new Stage(api, ref), JSON.stringify(ref)];
    const set = loaded.get(key) ?? (await stage.load());
    if (!loaded.has(key)) setTimeout(() => loaded.delete(key), MINUTE).unref();
    loaded.set(key, set);

    const { serviceAccount } = set;
    if (serviceAccount === undefined && ref.namespace !== systemNamespace)
      throw new PlainError(`a set that names no service account must be staged in ${systemNamespace}`);
    const user = `system:serviceaccount:${ref.namespace}:${serviceAccount ?? ''}`;
    const acting = serviceAccount === undefined ? api : api.with({ headers: { 'impersonate-user': user } });
    return { set, api: acting, stage, inventory: new Inventory(api, ref), worker };
  };
}

export async function memberAt(
  { set, api }: Run,
  index: number,
): Promise<{ member: SetMember; target: ClusterObject }> {
  const member = set.members[index];
  const target = member && (await ClusterObject.find(api, member));
  if (!target) throw new PlainError(`the cluster does not serve ${member?.apiVersion ?? ''} ${member?.kind ?? ''}`);
  return { member, target };
}
