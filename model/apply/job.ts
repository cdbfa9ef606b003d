/** A Job can remove itself, and its outcome with it, before anyone has looked. So its TTL is held back during a wait. */
import { z } from 'zod';
import { MINUTE, SECOND } from '../duration.js';
import { GROUP, listOf, timeSchema } from '../kube/object.js';
import type { Fields } from '../manifest/objects.js';
import { valueAt } from '../manifest/patch.js';
import { annotated, fieldsAt, without } from './set.js';

/** Names the apply that owes the Job its TTL. */
const HELD_BY = `${GROUP}/ttl-held-by`;
/** For the writes that come before the wait. */
const MARGIN = 10 * MINUTE;

const conditionsSchema = listOf(z.object({ type: z.string(), lastTransitionTime: timeSchema.nullish() }));

/** Whether the Job, as this manifest has it, could be gone before a wait of this length is over. */
export function mayExpire(manifest: Fields, live: Fields | undefined, timeout: number, now: number): boolean {
  const ttl = valueAt(manifest, ['spec', 'ttlSecondsAfterFinished']);
  const finish = conditionsSchema
    .parse(valueAt(live, ['status', 'conditions']))
    .find(({ type }) => type === 'Complete' || type === 'Failed');
  return (
    typeof ttl === 'number' && ttl >= 0 && (finish?.lastTransitionTime ?? now) + ttl * SECOND < now + timeout + MARGIN
  );
}

export function withTtlHeld(manifest: Fields, holder: string): Fields {
  const spec = without(fieldsAt(manifest, 'spec'), 'ttlSecondsAfterFinished');
  return annotated({ ...manifest, spec }, HELD_BY, holder);
}

export function isTtlHeldBy(live: Fields | undefined, holder: string): boolean {
  return valueAt(live, ['metadata', 'annotations', HELD_BY]) === holder;
}
