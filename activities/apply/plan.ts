import pMap from 'p-map';
import { z } from 'zod';
import { KubeError } from '../../kube/errors.js';
import { builtInKind, isFoundation } from '../../model/apply/order.js';
import { fitPayload, identityOf, resultOf, type ObjectResult } from '../../model/apply/result.js';
import type { SetMember, StagedSet } from '../../model/apply/set.js';
import { parseExactly } from '../../model/manifest/json.js';
import { groupOf, listOf } from '../../model/kube/object.js';
import { classify } from './classify.js';
import { planPruning } from './prune.js';
import type { Run } from './run.js';
import { ClusterObject } from './cluster-object.js';

export interface ApplyPlan extends Pick<StagedSet, 'wait' | 'prune' | 'timeout'> {
  /** One for each member of the set, in its order, and then one for each object that has left it. */
  results: ObjectResult[];
  members: number;
  /** How many of the first members are of kinds that others rest on. */
  foundations: number;
}

const crdSchema = z.object({
  spec: z.object({
    group: z.string(),
    scope: z.string(),
    names: z.object({ kind: z.string() }),
    versions: listOf(z.object({ name: z.string() })),
  }),
});

/** Dry-runs the whole set. Unless `strict`, an object passes as unverified if it rests on one that is yet to be written. */
export async function planApply(run: Run, strict: boolean): Promise<ApplyPlan> {
  const { members, wait, prune, timeout } = run.set;
  const judged = await pMap(members, (member) => judge(run, member), { concurrency: 4 });
  const coming = members.filter(
    (member, index) => isFoundation(member) && /^(created|configured)$/.test(judged[index]?.result ?? ''),
  );
  const results = await pMap(
    judged,
    async (result, index) => {
      const member = members[index];
      return (
        (member && result.result === 'failed' && !strict ? await excuse(run, member, result, coming) : undefined) ??
        result
      );
    },
    { concurrency: 4 },
  );

  const seen = new Set<string>();
  const distinct = results.map((one) =>
    seen.size === seen.add(identityOf(one)).size
      ? resultOf(one, { result: 'failed', message: 'It is in the set twice.' })
      : one,
  );
  return {
    results: fitPayload([...distinct, ...(prune ? await planPruning(run, results) : [])]),
    members: members.length,
    foundations: members.filter(isFoundation).length,
    wait,
    prune,
    timeout,
  };
}

async function judge(run: Run, member: SetMember): Promise<ObjectResult> {
  const target = await ClusterObject.find(run.api, member);
  if (target) return (await classify(run, target, member.json)).result;
  return resultOf(member, {
    result: 'failed',
    message: `The cluster has no kind ${member.kind} in ${member.apiVersion}.`,
  });
}

/** A result in place of a failure that the set's own foundations may fix. */
async function excuse(
  run: Run,
  member: SetMember,
  failure: ObjectResult,
  coming: SetMember[],
): Promise<ObjectResult | undefined> {
  const unverified = (on: SetMember, result: 'created' | 'configured', namespace = failure.namespace): ObjectResult =>
    resultOf(
      { ...member, namespace },
      { result, unverified: true, message: `It is checked in full once ${on.kind} ${on.name} is in place.` },
    );
  const target = await ClusterObject.find(run.api, member);
  for (const one of coming.filter((other) => builtInKind(other) === 'CustomResourceDefinition')) {
    const spec = crdSchema.safeParse(parseExactly(one.json)).data?.spec;
    const isServed = spec?.versions.some(({ name }) => member.apiVersion.endsWith(`/${name}`));
    if (spec?.group !== groupOf(member.apiVersion) || spec.names.kind !== member.kind || !isServed) continue;
    const exists = await target?.get().catch(() => undefined);
    return unverified(one, exists ? 'configured' : 'created', spec.scope === 'Namespaced' ? member.namespace : '');
  }

  const words = failure.message ?? '';
  const missing = coming.find(
    ({ name }) => words.includes(`"${name}" not found`) || words.includes(`name ${name} was found`),
  );
  if (!target || !missing) return undefined;
  if (missing.kind === 'Namespace') {
    // Whether an object is valid does not depend on its namespace, so one that exists will do to find out.
    const elsewhere = await target.create(member.json, true, run.stage.ref.namespace);
    if (elsewhere instanceof KubeError && (elsewhere.code === 400 || elsewhere.code === 422))
      return target.failure(elsewhere, [parseExactly(member.json)]);
  }
  return unverified(missing, 'created');
}
