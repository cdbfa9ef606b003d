import { isEqual } from 'es-toolkit/predicate/isEqual';
import { canI } from '../../kube/access.js';
import { Census } from '../../kube/apply/census.js';
import { KubeError } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import { whyNotReplace } from '../../model/apply/consent.js';
import { changedFields, rollsPods } from '../../model/apply/diff.js';
import { isTtlHeldBy } from '../../model/apply/job.js';
import { isAmong } from '../../model/apply/needs.js';
import { Ownership } from '../../model/apply/ownership.js';
import { isImmutability, refusedFields, wordsOf } from '../../model/apply/refusal.js';
import { consequenceOf, losesPods, podsStillFit, withoutOwnAllocations } from '../../model/apply/replacement.js';
import { resultOf, type ObjectResult } from '../../model/apply/result.js';
import { fieldsAt, SET_ANNOTATION } from '../../model/apply/set.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { metadataSchema, nameOf } from '../../model/kube/object.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import type { Fields } from '../../model/manifest/objects.js';
import { enumerate } from '../../model/text.js';
import type { ClusterObject } from './cluster-object.js';
import { converge } from './converge.js';
import type { Run } from './run.js';

const MOST_FIELDS = 10;

/** Says by a server-side dry run what applying one object would do. `live` is the object that this was judged on. */
export async function classify(
  run: Run,
  target: ClusterObject,
  json: string,
): Promise<{ result: ObjectResult; live?: Fields }> {
  const manifest = parseExactly(json);
  for (let looks = 1; ; looks++) {
    const { live, next } = await converge(run, target, manifest, { dryRun: true });
    if (next instanceof KubeError) return { live, result: await judgeRefusal(run, target, next, live, manifest) };
    if (!live) return { result: resultOf(target, { result: 'created' }) };
    // What a controller wrote between the two requests would look like a change of ours.
    const [before, after] = [fieldsAt(live, 'metadata'), fieldsAt(next, 'metadata')];
    if (before.resourceVersion !== after.resourceVersion && looks < 3) continue;
    if (before.deletionTimestamp)
      return {
        result: resultOf(target, { result: 'failed', message: 'It is being deleted. Apply again when it is gone.' }),
      };
    return { live, result: judgeChange(run, target, live, next) };
  }
}

function judgeChange({ stage }: Run, target: ClusterObject, live: Fields, next: Fields): ObjectResult {
  const fields = changedFields(live, next);
  if (fields.length === 0) {
    // A field that has the manifest's value already must be recorded as the manifest's, or it could never be dropped.
    return isEqual(Ownership.of(live).ours, Ownership.of(next).ours)
      ? resultOf(target, { result: 'unchanged' })
      : resultOf(target, { result: 'configured', message: 'No value changes, only which fields the set manages.' });
  }
  const owner = metadataSchema.parse(live.metadata).annotations[SET_ANNOTATION] ?? stage.owner;
  const notes = [
    ...(owner === stage.owner ? [] : [`Taken over from the set ${owner}.`]),
    ...(isTtlHeldBy(next, stage.ref.id) ? ['Its TTL is held back until the apply ends.'] : []),
  ];
  return resultOf(target, {
    result: 'configured',
    fields: fields.slice(0, MOST_FIELDS),
    message: notes.join(' ') || undefined,
    ...(rollsPods(target, next, fields) && { rollsPods: true }),
  });
}

async function judgeRefusal(
  run: Run,
  target: ClusterObject,
  refusal: KubeError,
  live: Fields | undefined,
  next: Fields,
): Promise<ObjectResult> {
  if (!live || !isImmutability(refusal, run.set.wordings)) return target.failure(refusal, [live, next]);
  const objection = whyNotReplace(target, live, next, run.set.force) ?? (await whyUnsafe(run, target, live, next));
  if (objection) return target.failure(refusal, [live, next], '', objection);
  const message = `${wordsOf(refusal, live, next)} ${consequenceOf(target, live, next)}`;
  return resultOf(target, {
    result: 'replaced',
    fields: refusedFields(refusal),
    message,
    ...(losesPods(target, live, next) && { rollsPods: true }),
  });
}

/** Tries the create and the delete as dry runs, which also tries our rights and the cluster's admission rules. */
async function whyUnsafe(run: Run, target: ClusterObject, live: Fields, next: Fields): Promise<string | undefined> {
  const { api } = run;
  const kind = builtInKind(target);
  const created = await target.create(goJson(kind === 'Service' ? withoutOwnAllocations(live, next) : next), true);
  if (created instanceof KubeError && created.reason !== 'AlreadyExists' && !isOwnCount(created))
    return `Its replacement could not be created: ${wordsOf(created, live, next)}`;
  const deleted = await target.delete({ preconditions: { uid: metadataSchema.parse(live.metadata).uid } }, true);
  if (deleted) return `It could not be deleted: ${wordsOf(deleted, live, next)}`;
  if (kind === 'StatefulSet' && !podsStillFit(live, next) && !(await canI(api, 'delete', PODS, target.namespace)))
    return 'Its pods no longer fit, and we may not delete them.';
  return kind === 'PersistentVolumeClaim' ? whyMounted(run, target) : undefined;
}

/** A mounted claim outlives its deletion, and then goes with its data at whatever moment its last pod does. */
async function whyMounted({ api, worker }: Run, claim: ClusterObject): Promise<string | undefined> {
  const users = await new Census(api, worker.api).usersOfKind(PODS, claim.namespace);
  const pods = users.filter(({ isDeleted, needs }) => !isDeleted && isAmong(needs, claim)).map(nameOf);
  if (pods.length === 0) return undefined;
  return `It is mounted by ${enumerate(pods)}. Give the new claim a new name, or stop those pods first.`;
}

/** Quota is checked last, so the object is valid, and the live one holds the place in the count that it needs. */
function isOwnCount({ message }: KubeError): boolean {
  const count = String.raw`(count/[\w.-]+|configmaps|secrets|services|pods)=1`;
  return new RegExp(String.raw`exceeded quota: .*, requested: ${count}(,${count})*, used: (\S+), limited: \4$`).test(
    message,
  );
}
