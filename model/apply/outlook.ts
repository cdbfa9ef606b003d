import { builtInKind } from '../kube/kind-order.js';
import { parseExactly } from '../manifest/json.js';
import { valueAt } from '../manifest/patch.js';
import { needsOf, type Needs } from './needs.js';
import { identityOf, type Identity, type ObjectResult } from './result.js';
import type { SetMember } from './set.js';

/** How the workloads will differ from what the cluster lists, by the time that a set is pruned. */
export interface Outlook {
  /** The workloads whose manifests speak for them. */
  declared: (Identity & { needs: Needs })[];
  isSuperseded: (object: Identity) => boolean;
  /** Whether all its pods will have made way for those of its manifest. */
  renewsPods: (object: Identity) => boolean;
}

/** `planned` has a result for each member while the set is yet to be written, and none after that. */
export function outlookOf(members: readonly SetMember[], planned: readonly ObjectResult[]): Outlook {
  const [superseded, renewed] = [new Set<string>(), new Set<string>()];
  const declared = members.flatMap((member, index) => {
    const result = planned[index];
    const isRewritten = result !== undefined && getsNewSpec(result);
    // Custom kinds are not listed, so only their manifests tell of them.
    if (!isRewritten && builtInKind(member) !== undefined) return [];
    const manifest = parseExactly(member.json);
    const isPartitioned = Boolean(valueAt(manifest, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']));
    if (isRewritten) superseded.add(identityOf(member));
    if (result && (result.result === 'replaced' || result.rollsPods) && !isPartitioned) renewed.add(identityOf(member));
    return { ...member, needs: needsOf(member, manifest) };
  });
  return {
    declared,
    isSuperseded: (object) => superseded.has(identityOf(object)),
    renewsPods: (object) => renewed.has(identityOf(object)),
  };
}

/** An edit cannot change what a Job or a pod needs, and only the live one says whether it has finished. */
function getsNewSpec(planned: ObjectResult): boolean {
  if (planned.result === 'configured') return !/^(Job|Pod)$/.test(builtInKind(planned) ?? '');
  return planned.result === 'created' || planned.result === 'replaced';
}
