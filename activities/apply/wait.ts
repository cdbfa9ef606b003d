import { log } from '@temporalio/activity';
import { memoize } from 'es-toolkit/function/memoize';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import { isWaitDisabled } from '../../model/apply/consent.js';
import { isTtlHeldBy } from '../../model/apply/job.js';
import { declaresStatus, whyUnready, whyUnreported, type Unready } from '../../model/apply/readiness.js';
import { describeObject, identityOf, resultOf, type Identity } from '../../model/apply/result.js';
import type { SetMember } from '../../model/apply/set.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { groupOf } from '../../model/kube/object.js';
import { parseExactly } from '../../model/manifest/json.js';
import { ClusterObject } from './cluster-object.js';
import { converge } from './converge.js';
import { findPrunable } from './leftovers.js';
import { whyUndone, whyUnrestarted } from './restarts.js';
import type { Run } from './run.js';

const POLL = 400;
const NEVER_UNREADY = /^(Service|ServiceAccount|(Cluster)?Role(Binding)?)$/;

/** Watches the first `members` until they are ready, one has failed, or it is time to report. Returns those not ready. */
export async function awaitReady(
  run: Run,
  members: number,
  until: number,
  signal: AbortSignal,
): Promise<(Identity & Unready)[]> {
  const awaited = run.set.members.slice(0, members).filter((member) => isAwaited(run, member));
  const prunable = run.set.prune && awaited.some(isSource) ? await findPrunable(run) : [];
  const leaving = new Set(prunable.map(({ target }) => identityOf(target)));
  const expectsStatus = memoize(getsStatus, { getCacheKey: ({ apiVersion, kind }) => `${apiVersion} ${kind}` });
  const check = async (member: SetMember): Promise<(Identity & Unready) | undefined> => {
    const target = await ClusterObject.find(run.api, member);
    const live = await target?.get();
    const obstacle = (why?: Unready): (Identity & Unready) | undefined =>
      why && { ...resultOf(target ?? member, { result: 'failed' }), ...why };
    if (!target || !live) return obstacle({ message: 'It does not exist.', isFinal: builtInKind(member) === 'Job' });
    if (isSource(member))
      return obstacle(whyUndone(parseExactly(member.json), live) ?? (await whyUnrestarted(run, target, leaving)));
    const silence = whyUnreported(member, live);
    return obstacle(silence && (await expectsStatus(target)) ? silence : whyUnready(member, live));
  };

  // The restarts for a source are waited for only to make pruning safe.
  const all = awaited.filter((member) => leaving.size > 0 || !isSource(member));
  let pending = all;
  for (let first = true; ; first = false) {
    const obstacles = await pMap(pending, check, { concurrency: 8 });
    const unready = obstacles.filter((obstacle) => obstacle !== undefined);
    if (unready.length === 0 && pending.length < all.length) {
      // What was ready at an earlier look may not be now.
      pending = all;
      continue;
    }
    const hasNews =
      unready.length === 0 || (!first && unready.length < pending.length) || unready.some(({ isFinal }) => isFinal);
    if (hasNews || Date.now() >= until) return unready;
    pending = pending.filter((_, index) => obstacles[index]);
    await sleep(POLL, undefined, { signal });
  }
}

function isSource(member: SetMember): boolean {
  return /^(ConfigMap|Secret)$/.test(builtInKind(member) ?? '');
}

function isAwaited({ set }: Run, member: SetMember): boolean {
  const kind = builtInKind(member) ?? '';
  // Its objects cannot be written before it is established.
  if (kind === 'CustomResourceDefinition') return true;
  const spellings = [member.kind, `${member.kind}.${groupOf(member.apiVersion)}`].map((one) => one.toLowerCase());
  if (NEVER_UNREADY.test(kind) || set.skipWait.some((one) => spellings.includes(one.toLowerCase()))) return false;
  return !isWaitDisabled(parseExactly(member.json));
}

/** Whether a controller is expected to report on objects of this kind. Discovery tells those who may not read the CRD. */
async function getsStatus(target: ClusterObject): Promise<boolean> {
  const definition = await target.definition();
  if (definition && isWaitDisabled(definition)) return false;
  return (await target.serves('status')) || declaresStatus(definition, target.apiVersion);
}

/** Gives the Jobs that this apply has held their TTL. One that it cannot reach stays until the next apply. */
export async function releaseJobs(run: Run): Promise<void> {
  if (!run.set.wait && !run.set.prune) return;
  for (const member of run.set.members.filter((one) => builtInKind(one) === 'Job')) {
    const target = await ClusterObject.find(run.api, member);
    if (!target || !isTtlHeldBy(await target.get(), run.stage.ref.id)) continue;
    const { next } = await converge(run, target, parseExactly(member.json), { holdTtl: false });
    if (next instanceof KubeError)
      log.warn(`Cannot give ${describeObject(target)} its TTL: ${target.failure(next, []).message ?? ''}`);
  }
}
