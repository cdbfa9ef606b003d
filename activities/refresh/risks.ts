import { readPodsOn } from '../../kube/refresh/nodes.js';
import { PlainError } from '../../model/errors.js';
import type { Node } from '../../model/kube/node.js';
import { isOwn, warningsAboutPods } from '../../model/refresh/drain.js';
import type { RefreshDependencies } from './dependencies.js';

export function seesAllPods({ cache }: RefreshDependencies): boolean {
  return cache.scopes.includes('');
}

export function requireAllPods(deps: RefreshDependencies, advice = ''): void {
  if (!seesAllPods(deps))
    throw new PlainError(`a worker that is limited to some namespaces cannot drain nodes${advice}`);
}

/** Names the pods that replacing these nodes would hold up or harm. `isDrained` says that the drain is ours. */
export async function warningsAboutNodes(
  deps: RefreshDependencies,
  name: string,
  nodes: readonly Node[],
  isDrained: boolean,
): Promise<string[]> {
  const pods = seesAllPods(deps) ? await readPodsOn(deps.api, nodes) : [];
  const others = pods.filter((pod) => !isOwn(pod, deps.systemNamespace));
  return warningsAboutPods(name, others, isDrained, Date.now());
}
