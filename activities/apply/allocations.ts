import { endpoint, type Resource } from '../../kube/resources.js';
import { allocationsOf } from '../../model/apply/allocation.js';
import { describeEffects, isLeaving, type Effect } from '../../model/apply/effect.js';
import { parseResident } from '../../model/apply/resident.js';
import { describeObject, identityOf, resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { parseExactly } from '../../model/manifest/json.js';
import { listVisible } from './effects.js';
import type { Run } from './run.js';

const SERVICE = endpoint('v1', 'Service', 'services');
const SERVICES: Resource<Identity & { allocations: string[] }> = {
  ...SERVICE,
  parse: (raw) => ({ ...parseResident(SERVICE, raw), allocations: allocationsOf(raw) }),
};

/**
 * Fails each Service that asks for what another holds, by its place in the set. The server's dry run passes an address
 * that is taken, knows nothing of the set's other Services, and never says who holds a port.
 */
export async function refuseTakenAllocations(
  run: Run,
  judged: readonly ObjectResult[],
  effects: () => Promise<Effect[]>,
): Promise<Map<number, ObjectResult>> {
  const refused = new Map<number, ObjectResult>();
  const services = run.set.members.flatMap((member, index) => {
    const planned = judged[index];
    if (!planned || planned.result === 'unchanged' || builtInKind(member) !== 'Service') return [];
    return { index, planned, wanted: allocationsOf(parseExactly(member.json)) };
  });
  if (services.every(({ wanted }) => wanted.length === 0)) return refused;

  const live = await listVisible(run, SERVICES);
  const holders = new Map<string, Identity>(live.flatMap((one) => one.allocations.map((held) => [held, one])));
  /** Replaced by now, in the order of writing, and so rid of what they held. */
  const replaced = new Set<string>();
  const asked = new Map<string, Identity>();
  for (const { index, planned, wanted } of services) {
    const isInTheWay = (holder: Identity): boolean =>
      identityOf(holder) !== identityOf(planned) && (planned.result === 'failed' || !replaced.has(identityOf(holder)));
    for (const allocation of wanted) {
      const [rival, holder] = [asked.get(allocation), holders.get(allocation)];
      const why = rival
        ? `The set gives the ${allocation} to ${describeObject(rival)} too. Choose another for one of them.`
        : holder && isInTheWay(holder) && describeHolder(allocation, holder, await effects());
      if (!why) continue;
      const { fields, message } = planned;
      const words = planned.result === 'failed' ? `${message ?? ''} ${why}` : why;
      refused.set(index, resultOf(planned, { result: 'failed', fields, message: words }));
      break;
    }
    if (refused.has(index)) continue;
    for (const allocation of wanted) asked.set(allocation, planned);
    if (planned.result === 'replaced') replaced.add(identityOf(planned));
  }
  return refused;
}

function describeHolder(allocation: string, holder: Identity, effects: Effect[]): string {
  const held = `The ${allocation} is held by ${describeObject(holder)}`;
  const effect = effects.find((one) => identityOf(one) === identityOf(holder));
  if (effect && isLeaving(effect))
    return (
      `${held}, which has left the set, and --prune deletes it only after the writes. Keep the old name, choose ` +
      'another, or delete that Service just before you apply: its clients are cut off until the new one is there.'
    );
  const isGivenUp = effect && !allocationsOf(effect.object).includes(allocation);
  return `${held}. ${isGivenUp ? describeEffects([effect]) : 'Choose another, or leave the choice to the cluster.'}`;
}
