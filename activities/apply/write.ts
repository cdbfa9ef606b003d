import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import type { ObjectResult } from '../../model/apply/result.js';
import { parseExactly } from '../../model/manifest/json.js';
import { converge } from './converge.js';
import { memberAt, type Run } from './run.js';
import { ClusterObject } from './cluster-object.js';

/** Puts the set in its inventory. That comes before any write, so that no object is ever made and forgotten. */
export async function recordSet(run: Run): Promise<void> {
  const targets = await pMap(run.set.members, (member) => ClusterObject.find(run.api, member), { concurrency: 1 });
  await run.inventory.update(targets.filter((target) => target !== undefined));
}

/** Applies these members in order, up to the first that is refused. */
export async function writeObjects(
  run: Run,
  indices: number[],
): Promise<{ failedAt?: number; failure?: ObjectResult }> {
  for (const index of indices) {
    const { member, target } = await memberAt(run, index);
    const manifest = parseExactly(member.json);
    const { live, next } = await converge(run, target, manifest);
    if (next instanceof KubeError && next.code === 409) throw next;
    if (next instanceof KubeError) return { failedAt: index, failure: target.failure(next, [live, manifest]) };
  }
  return {};
}
