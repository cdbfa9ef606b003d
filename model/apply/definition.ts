import { z } from 'zod';
import { builtInKind } from '../kube/kind-order.js';
import { groupOf, listOf } from '../kube/object.js';
import { parseExactly } from '../manifest/json.js';
import type { Identity } from './result.js';
import type { SetMember } from './set.js';

const crdSchema = z.object({
  spec: z.object({
    group: z.string(),
    scope: z.string(),
    names: z.object({ kind: z.string() }),
    versions: listOf(z.object({ name: z.string() })),
  }),
});

/** The CRD among these members that serves an object's kind, which the cluster need not know yet. */
export function definitionOf(
  { apiVersion, kind }: Identity,
  members: readonly SetMember[],
): { definition: SetMember; namespaced: boolean } | undefined {
  for (const definition of members.filter((one) => builtInKind(one) === 'CustomResourceDefinition')) {
    const spec = crdSchema.safeParse(parseExactly(definition.json)).data?.spec;
    const isServed = spec?.versions.some(({ name }) => apiVersion.endsWith(`/${name}`));
    if (spec?.group === groupOf(apiVersion) && spec.names.kind === kind && isServed)
      return { definition, namespaced: spec.scope === 'Namespaced' };
  }
  return undefined;
}
