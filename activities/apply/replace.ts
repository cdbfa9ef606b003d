import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { KubeError } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import { wordsOf } from '../../model/apply/refusal.js';
import { podsStillFit, restorable } from '../../model/apply/replacement.js';
import { describeObject, resultOf, type ObjectResult } from '../../model/apply/result.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { selectorSchema } from '../../model/kube/labels.js';
import { listOf, metadataSchema } from '../../model/kube/object.js';
import { isTerminating, ordinalOf } from '../../model/kube/pod.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import type { Fields } from '../../model/manifest/objects.js';
import { valueAt } from '../../model/manifest/patch.js';
import type { State } from '../../model/status/status.js';
import { count, enumerate } from '../../model/text.js';
import { deletePods } from '../eviction.js';
import { classify } from './classify.js';
import type { ClusterObject } from './cluster-object.js';
import { converge, withReplicasOf } from './converge.js';
import { memberAt, type Run } from './run.js';

/** `overtaken` is what the object needs now, when that is no longer a replacement. */
export type Removal = { gone: true } | { overtaken: ObjectResult } | { state: State };

const uidOf = (object: Fields): string => metadataSchema.parse(object.metadata).uid;

/** Takes a snapshot of the live object and deletes it. Called again, it says whether the object has gone. */
export async function removeOriginal(run: Run, index: number): Promise<Removal> {
  const { member, target } = await memberAt(run, index);
  const [saved, present] = [await run.stage.loadSnapshot(index), await target.get()];
  if (saved !== undefined) {
    const snapshot = parseExactly(saved);
    if (!present || uidOf(present) !== uidOf(snapshot))
      return clearPods(run, target, snapshot, parseExactly(member.json));
    if (valueAt(present, ['metadata', 'deletionTimestamp'])) return awaiting(target, describeFinalizers(present));
  }

  const { result, live } = await classify(run, target, member.json);
  if (result.result !== 'replaced' || !live) return { overtaken: result };
  await run.stage.storeSnapshot(index, goJson(live));
  // A StatefulSet may own its claims, so it is never deleted with its dependents.
  const propagationPolicy = builtInKind(target) === 'StatefulSet' ? 'Orphan' : 'Background';
  const refusal = await target.delete({ preconditions: { uid: uidOf(live) }, propagationPolicy });
  if (refusal) return { overtaken: target.failure(refusal, [live], 'It could not be deleted:') };
  // The garbage collector takes a moment to orphan a StatefulSet's pods.
  let after = await target.get();
  for (let waited = 0; after && uidOf(after) === uidOf(live) && waited < 2000; waited += 100)
    after = await sleep(100).then(() => target.get());
  return after && uidOf(after) === uidOf(live)
    ? awaiting(target, describeFinalizers(after))
    : clearPods(run, target, live, parseExactly(member.json));
}

/** The orphans of a StatefulSet that its successor cannot adopt would keep their names from it. */
async function clearPods({ api }: Run, target: ClusterObject, old: Fields, next: Fields): Promise<Removal> {
  if (builtInKind(target) !== 'StatefulSet' || podsStillFit(old, next)) return { gone: true };
  const pods = await api.list(PODS, target.namespace, selectorSchema.parse(valueAt(old, ['spec', 'selector'])));
  const orphans = pods.filter((pod) => !pod.owner && pod.name === `${target.name}-${ordinalOf(pod)}`);
  // The successor waits by itself for a pod that is still terminating.
  await deletePods(
    api,
    orphans.filter((pod) => !isTerminating(pod)),
  );
  return { gone: true };
}

function awaiting(target: ClusterObject, detail: string): Removal {
  const message = `${describeObject(target)} was deleted, and is created anew once it has gone. ${detail}`;
  return { state: { reason: 'Finalizers', message } };
}

export function describeFinalizers(object: Fields): string {
  const finalizers = listOf(z.string()).parse(valueAt(object, ['metadata', 'finalizers']));
  if (finalizers.length === 0) return 'It is terminating.';
  return `It is held by ${count(finalizers.length, 'finalizer')}: ${enumerate(finalizers)}.`;
}

/** Quota and allocations that the old object held are freed a moment after it. */
const NOT_FREED_YET = /exceeded quota|already allocated/;

/** Creates the replacement, or failing that, the original again. While `mayWait`, a refusal that may pass is waited out. */
export async function createReplacement(
  run: Run,
  index: number,
  mayWait: boolean,
): Promise<{ failure?: ObjectResult } | { state: State }> {
  const { member, target } = await memberAt(run, index);
  const snapshot = parseExactly((await run.stage.loadSnapshot(index)) ?? '{}');
  const manifest = await withReplicasOf(target, parseExactly(member.json), snapshot);
  const { next: refusal } = await converge(run, target, manifest);
  if (!(refusal instanceof KubeError)) return {};
  const words = wordsOf(refusal, snapshot, manifest);
  const what = `${describeObject(target)} was deleted, and its replacement is refused: ${words}`;
  if (mayWait && (refusal.code === 409 || NOT_FREED_YET.test(refusal.message)))
    return { state: { reason: 'Applying', message: what } };

  const restored = await target.create(goJson(restorable(target, snapshot)));
  if (!(restored instanceof KubeError) || restored.reason === 'AlreadyExists') {
    const outcome =
      restored instanceof KubeError
        ? 'An object of its name is in place again.'
        : 'The original was restored from its snapshot.';
    return {
      failure: resultOf(target, { result: 'failed', message: `Its replacement was refused: ${words} ${outcome}` }),
    };
  }
  const where = `Secret ${run.stage.ref.namespace}/${run.stage.snapshotName(index)}.0`;
  const message = `${what} So is the original: ${wordsOf(restored, snapshot)} Both are tried until one is accepted. The snapshot is in ${where}.`;
  return { state: { reason: 'RestoreRefused', message } };
}
