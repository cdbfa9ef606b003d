import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import { whyUnready, type Unready } from '../../model/apply/readiness.js';
import { resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import type { Member } from '../../model/apply/set.js';
import { parseExactly } from '../../model/manifest/json.js';
import { valueAt } from '../../model/manifest/patch.js';
import { memberAt, type Run } from './run.js';
import { Subject } from './subject.js';

/** Puts the set in its inventory. That comes before any write, so that no object is ever made and forgotten. */
export async function recordSet(run: Run): Promise<void> {
  const subjects = await pMap(run.set.members, (member) => Subject.find(run.api, member), { concurrency: 1 });
  await run.inventory.update(subjects.filter((subject) => subject !== undefined));
}

/** Applies these members in order, up to the first that is refused. */
export async function writeObjects(
  run: Run,
  indices: number[],
): Promise<{ failedAt?: number; failure?: ObjectResult }> {
  for (const index of indices) {
    const { member, subject } = await memberAt(run, index);
    const reply = await subject.apply(member.json);
    if (reply instanceof KubeError && reply.code === 409) throw reply;
    if (reply instanceof KubeError)
      return { failedAt: index, failure: subject.failure(reply, [parseExactly(member.json)]) };
  }
  return {};
}

const POLL = 400;
const NEVER_UNREADY = /^(ConfigMap|Secret|Service|ServiceAccount|(Cluster)?Role(Binding)?)$/;

/** Watches the first `members` until they are ready, one has failed, or it is time to report. Returns those not ready. */
export async function awaitReady(
  run: Run,
  members: number,
  until: number,
  signal: AbortSignal,
): Promise<(Identity & Unready)[]> {
  let pending = run.set.members.slice(0, members).filter(({ kind }) => !NEVER_UNREADY.test(kind));
  for (let first = true; ; first = false) {
    const verdicts = await pMap(pending, (member) => judge(run, member), { concurrency: 8 });
    const unready = verdicts.filter((verdict) => verdict !== undefined);
    const hasNews =
      unready.length === 0 || (!first && unready.length < pending.length) || unready.some(({ isFinal }) => isFinal);
    if (hasNews || Date.now() >= until) return unready;
    pending = pending.filter((_, index) => verdicts[index]);
    await sleep(POLL, undefined, { signal });
  }
}

async function judge({ api }: Run, member: Member): Promise<(Identity & Unready) | undefined> {
  const subject = await Subject.find(api, member);
  const live = await subject?.get();
  const removesItself =
    member.kind === 'Job' && valueAt(parseExactly(member.json), ['spec', 'ttlSecondsAfterFinished']) !== undefined;
  const verdict = live
    ? whyUnready(member, live)
    : {
        message: removesItself ? 'It removed itself before its outcome was seen.' : 'It does not exist.',
        isFinal: removesItself,
      };
  return verdict && { ...resultOf(subject ?? member, { result: 'failed' }), ...verdict };
}
