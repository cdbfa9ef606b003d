import { canI } from '../../kube/access.js';
import { KubeError } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import { whyNotReplace } from '../../model/apply/consent.js';
import { changedFields } from '../../model/apply/diff.js';
import { builtInKind } from '../../model/apply/order.js';
import { isImmutability, refusedFields, wordsOf } from '../../model/apply/refusal.js';
import { consequenceOf, podsStillFit, withoutOwnAllocations } from '../../model/apply/replacement.js';
import { resultOf, type ObjectResult } from '../../model/apply/result.js';
import { fieldsAt, SET_ANNOTATION } from '../../model/apply/set.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import type { Fields } from '../../model/manifest/objects.js';
import { metadataSchema } from '../../model/object.js';
import type { Run } from './run.js';
import type { Subject } from './subject.js';

const MOST_FIELDS = 10;

/** Says by a server-side dry run what applying one object would do. `live` is the object that this was judged on. */
export async function classify(
  run: Run,
  subject: Subject,
  json: string,
): Promise<{ result: ObjectResult; live?: Fields }> {
  for (let looks = 1; ; looks++) {
    const next = await subject.apply(json, true);
    if (next instanceof KubeError && next.code !== 422 && next.code !== 400)
      return { result: subject.failure(next, [parseExactly(json)]) };
    const live = await subject.get();
    if (next instanceof KubeError)
      return { live, result: await judgeRefusal(run, subject, next, live, parseExactly(json)) };
    if (!live) return { result: resultOf(subject, { result: 'created' }) };
    // What a controller wrote between the two requests would look like a change of ours.
    const [before, after] = [fieldsAt(live, 'metadata'), fieldsAt(next, 'metadata')];
    if (before.resourceVersion !== after.resourceVersion && looks < 3) continue;
    if (before.deletionTimestamp)
      return {
        result: resultOf(subject, { result: 'failed', message: 'It is being deleted. Apply again when it is gone.' }),
      };
    return { live, result: judgeChange(run, subject, live, next) };
  }
}

function judgeChange({ stage }: Run, subject: Subject, live: Fields, next: Fields): ObjectResult {
  const fields = changedFields(live, next).slice(0, MOST_FIELDS);
  if (fields.length === 0) return resultOf(subject, { result: 'unchanged' });
  const owner = metadataSchema.parse(live.metadata).annotations[SET_ANNOTATION] ?? stage.owner;
  return resultOf(subject, {
    result: 'configured',
    fields,
    message: owner === stage.owner ? undefined : `Taken over from the set ${owner}.`,
  });
}

async function judgeRefusal(
  run: Run,
  subject: Subject,
  refusal: KubeError,
  live: Fields | undefined,
  next: Fields,
): Promise<ObjectResult> {
  if (!live || !isImmutability(refusal, run.set.wordings)) return subject.failure(refusal, [live, next]);
  const objection = whyNotReplace(subject, live, next, run.set.force) ?? (await whyUnsafe(run, subject, live, next));
  if (objection) return subject.failure(refusal, [live, next], '', objection);
  const message = `${wordsOf(refusal, live, next)} ${consequenceOf(subject, live, next)}`;
  return resultOf(subject, { result: 'replaced', fields: refusedFields(refusal), message });
}

/** Tries the create and the delete as dry runs, which also tries our rights and the cluster's admission rules. */
async function whyUnsafe({ api }: Run, subject: Subject, live: Fields, next: Fields): Promise<string | undefined> {
  const kind = builtInKind(subject);
  const created = await subject.create(goJson(kind === 'Service' ? withoutOwnAllocations(live, next) : next), true);
  if (created instanceof KubeError && created.reason !== 'AlreadyExists' && !isOwnCount(created))
    return `Its replacement could not be created: ${wordsOf(created, live, next)}`;
  const deleted = await subject.delete({ preconditions: { uid: metadataSchema.parse(live.metadata).uid } }, true);
  if (deleted) return `It could not be deleted: ${wordsOf(deleted, live, next)}`;
  if (kind === 'StatefulSet' && !podsStillFit(live, next) && !(await canI(api, 'delete', PODS, subject.namespace)))
    return 'Its pods no longer fit, and we may not delete them.';
  return undefined;
}

/** Quota is checked last, so the object is valid, and the live one holds the place in the count that it needs. */
function isOwnCount({ message }: KubeError): boolean {
  const count = String.raw`(count/[\w.-]+|configmaps|secrets|services|pods)=1`;
  return new RegExp(String.raw`exceeded quota: .*, requested: ${count}(,${count})*, used: (\S+), limited: \4$`).test(
    message,
  );
}
