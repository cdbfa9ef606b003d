import { once } from 'es-toolkit/function/once';
import pMap from 'p-map';
import { ignore } from '../../kube/errors.js';
import type { Resource } from '../../kube/resources.js';
import { VERBS, type Effect } from '../../model/apply/effect.js';
import type { ObjectResult } from '../../model/apply/result.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { parseExactly } from '../../model/manifest/json.js';
import { findPrunable } from './leftovers.js';
import type { Run } from './run.js';

/** Looks up all that the set would do, if and when a refusal has to be explained. `judged` goes with its members. */
export function effectsOf(run: Run, judged: readonly ObjectResult[]): () => Promise<Effect[]> {
  return once(async () => {
    const written = run.set.members.flatMap(({ json }, index): Effect | [] => {
      const result = judged[index];
      const verb = result && VERBS[result.result];
      return verb ? { ...result, verb, object: parseExactly(json) } : [];
    });
    const leftovers = (await findPrunable(run).catch(ignore(403))) ?? [];
    const leaving = leftovers.map(({ target: { apiVersion, kind, namespace, name }, live }): Effect => ({
      apiVersion,
      kind,
      namespace,
      name,
      verb: run.set.prune ? 'prune' : 'drop',
      object: live,
    }));
    return [...written, ...leaving];
  });
}

/** The objects of a built-in kind in the whole cluster. An account that may not list those still sees its set's own. */
export async function listVisible<T>({ api, inventory }: Run, resource: Resource<T>): Promise<T[]> {
  const all = await api.list(resource, '').catch(ignore(403));
  if (all) return all;
  const own = (await inventory.read()).filter((one) => builtInKind(one) === resource.kind);
  const found = await pMap(own, ({ namespace, name }) => api.get(resource, namespace, name).catch(ignore(403)), {
    concurrency: 8,
  });
  return found.filter((one) => one !== undefined);
}
