import { setTimeout as sleep } from 'node:timers/promises';
import { retryConflicts } from '../../kube/api.js';
import { hasCode, KubeError } from '../../kube/errors.js';
import { mayExpire, withTtlHeld } from '../../model/apply/job.js';
import { merge } from '../../model/apply/merge.js';
import { Ownership } from '../../model/apply/ownership.js';
import { withoutRefusedNulls } from '../../model/apply/refusal.js';
import { annotated, fieldsAt } from '../../model/apply/set.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { LAST_APPLIED } from '../../model/kube/object.js';
import { goJson } from '../../model/manifest/json.js';
import type { Fields } from '../../model/manifest/objects.js';
import { valueAt } from '../../model/manifest/patch.js';
import type { ClusterObject } from './cluster-object.js';
import type { Run } from './run.js';

type Reply = Fields | KubeError;

/** Server-side apply takes no list with a repeated or missing key, such as one variable twice in `env`. kubectl does. */
const UNKEYED_LIST = /^failed to create typed patch object.*(duplicate entries for key|associative list)/s;
const isUnkeyed = (reply: Reply): boolean => reply instanceof KubeError && UNKEYED_LIST.test(reply.message);

/** Makes an object what its manifest says, with the result that kubectl would have. `live` is what it was before. */
export async function converge(
  run: Run,
  target: ClusterObject,
  manifest: Fields,
  { dryRun = false, holdTtl = run.set.wait || run.set.prune } = {},
): Promise<{ live?: Fields; next: Reply }> {
  const isJob = builtInKind(target) === 'Job';
  const outcome = await retryConflicts(async () => {
    const live = await read(target, isJob);
    if (live instanceof KubeError) return { next: live };
    const isHeld = isJob && holdTtl && mayExpire(manifest, live, run.set.timeout, Date.now());
    const next = await write(target, isHeld ? withTtlHeld(manifest, run.stage.ref.id) : manifest, live, dryRun);
    if (hasCode(next, 409) && next.message.includes('the object has been modified')) throw next;
    return { live, next };
  });
  const mended = outcome.next instanceof KubeError && withoutRefusedNulls(manifest, outcome.next);
  return mended ? converge(run, target, mended, { dryRun, holdTtl }) : outcome;
}

/** A Job that is removing itself gets a moment to do so. */
async function read(target: ClusterObject, isJob: boolean): Promise<Reply | undefined> {
  try {
    for (let looks = 1; ; looks++) {
      const live = await target.get();
      if (!isJob || !valueAt(live, ['metadata', 'deletionTimestamp']) || looks === 20) return live;
      await sleep(500);
    }
  } catch (error) {
    if (hasCode(error, 403)) return error;
    throw error;
  }
}

async function write(
  target: ClusterObject,
  manifest: Fields,
  live: Fields | undefined,
  dryRun: boolean,
): Promise<Reply> {
  const isBuiltIn = builtInKind(target) !== undefined;
  const isNull = fieldsAt(manifest, 'spec').replicas === null;
  const dropsReplicas = live && (isNull || Ownership.of(live).field('spec').field('replicas').wasDeclared);
  const wanted = dropsReplicas ? await withReplicasOf(target, manifest, live) : manifest;
  const merged = live && merge(live, wanted, isBuiltIn);
  // The count was read a moment ago, and must not undo what an autoscaler has done since.
  const json = goJson(live && wanted !== manifest && !merged?.needsPatch ? atVersionOf(live, wanted) : wanted);

  const applied = await target.apply(json, dryRun || merged?.needsPatch);
  if (isUnkeyed(applied)) {
    const recorded = annotated(wanted, LAST_APPLIED, goJson(manifest));
    return live
      ? target.patch(live, merge(live, recorded, isBuiltIn).object, dryRun)
      : target.create(goJson(recorded), dryRun);
  }
  if (!live || !merged?.needsPatch || hasCode(applied, 500)) return applied;
  // One write makes the whole change, so that no pod is made from a half of it. The second only records our fields.
  const patched = await target.patch(live, merged.object, dryRun);
  if (dryRun || patched instanceof KubeError) return patched;
  return target.apply(wanted === manifest ? json : goJson(atVersionOf(patched, wanted)));
}

/** A manifest that gives no count leaves it to an autoscaler, and the default of 1 would be an outage. */
export async function withReplicasOf(target: ClusterObject, manifest: Fields, live: Fields): Promise<Fields> {
  const [spec, { replicas }] = [fieldsAt(manifest, 'spec'), fieldsAt(live, 'spec')];
  if ((spec.replicas ?? null) !== null || replicas === undefined || !(await target.serves('scale'))) return manifest;
  return { ...manifest, spec: { ...spec, replicas } };
}

function atVersionOf(live: Fields, manifest: Fields): Fields {
  const { resourceVersion = '' } = fieldsAt(live, 'metadata');
  return { ...manifest, metadata: { ...fieldsAt(manifest, 'metadata'), resourceVersion } };
}
