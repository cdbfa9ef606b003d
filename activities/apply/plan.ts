import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import { definitionOf } from '../../model/apply/definition.js';
import { describeEffects } from '../../model/apply/effect.js';
import { fitPayload, identityOf, resultOf, type ObjectResult } from '../../model/apply/result.js';
import type { SetMember, StagedSet } from '../../model/apply/set.js';
import { isFoundation } from '../../model/kube/kind-order.js';
import { parseExactly } from '../../model/manifest/json.js';
import { Admission, isWebhookOutage } from './admission.js';
import { refuseTakenAllocations } from './allocations.js';
import { classify } from './classify.js';
import { ClusterObject } from './cluster-object.js';
import { effectsOf } from './effects.js';
import { planPruning } from './prune.js';
import type { Run } from './run.js';

export interface ApplyPlan extends Pick<StagedSet, 'wait' | 'prune' | 'timeout'> {
  /** One for each member of the set, in its order, and then one for each object that has left it. */
  results: ObjectResult[];
  members: number;
  /** How many of the first members are of kinds that others rest on. */
  foundations: number;
}

/** Dry-runs the whole set. Unless `strict`, an object passes as unverified if it rests on one that is yet to be written. */
export async function planApply(run: Run, strict: boolean): Promise<ApplyPlan> {
  const { members, wait, prune, timeout } = run.set;
  const judged = await pMap(members, (member) => judge(run, member), { concurrency: 4 });
  const coming = members.filter(
    (member, index) => isFoundation(member) && /^(created|configured)$/.test(judged[index]?.result ?? ''),
  );
  const effects = effectsOf(run, judged);
  const taken = await refuseTakenAllocations(run, judged, effects);
  const admission = new Admission(run, effects);
  const reconsider = async (result: ObjectResult, member: SetMember | undefined): Promise<ObjectResult> => {
    if (!member || result.result !== 'failed') return result;
    const traced = await trace(admission, result);
    return traced ?? (strict ? undefined : await excuse(run, member, result, coming)) ?? result;
  };
  const results = await pMap(judged, (result, index) => taken.get(index) ?? reconsider(result, members[index]), {
    concurrency: 4,
  });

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
  if (!target)
    return resultOf(member, {
      result: 'failed',
      message: `The cluster has no kind ${member.kind} in ${member.apiVersion}.`,
    });
  try {
    return (await classify(run, target, member.json)).result;
  } catch (error) {
    if (error instanceof KubeError && isWebhookOutage(error.message)) return target.failure(error, []);
    throw error;
  }
}

/** The failure with its way out, if the set's own effects may end it. Any other outage of a webhook is waited out. */
async function trace(admission: Admission, failure: ObjectResult): Promise<ObjectResult | undefined> {
  const { message = '' } = failure;
  const effects = await admission.effectsOn(failure);
  if (effects.length > 0) return { ...failure, message: `${message} ${describeEffects(effects)}` };
  if (isWebhookOutage(message)) throw new KubeError(500, message.replace(/\.$/, ''));
  return undefined;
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
  const defined = definitionOf(member, coming);
  if (defined) {
    const exists = await target?.get().catch(() => undefined);
    return unverified(
      defined.definition,
      exists ? 'configured' : 'created',
      defined.namespaced ? member.namespace : '',
    );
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
