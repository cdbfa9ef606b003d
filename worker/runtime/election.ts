import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { LEASES, resource } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { objectName } from '../../model/fingerprint.js';
import { metadataSchema } from '../../model/kube/object.js';

const DURATION = 15 * SECOND;
/** A leader that cannot renew gives up well before another may take over. */
const RENEW_DEADLINE = 10 * SECOND;
const RENEW_EVERY = 2 * SECOND;
const ATTEMPT_TIMEOUT = 3 * SECOND;
const ASK_EVERY = SECOND;

const specSchema = z.object({
  holderIdentity: z.string().optional(),
  acquireTime: z.string().optional(),
  leaseTransitions: z.number().default(0),
});
const LEASE = resource(LEASES, z.object({ metadata: metadataSchema, spec: specSchema.prefault({}) }));

/** Leader election on a Lease. Expiry is judged by our own clock alone, so the replicas' clocks need not agree. */
export class Election {
  private readonly identity = `${hostname()}_${randomUUID()}`;
  private readonly lease: { namespace: string; name: string };
  private seen = { version: '', at: 0 };

  constructor(
    private readonly api: Api,
    namespace: string,
    cluster: string,
    private readonly log: Logger,
  ) {
    this.lease = { namespace, name: objectName(cluster === 'default' ? 'rollkeeper' : `rollkeeper-${cluster}`) };
  }

  /** Waits for the Lease, calls `lead`, and holds it until the signal aborts. Throws when it is lost. */
  async run(signal: AbortSignal, lead: () => void): Promise<void> {
    const pause = (time: number): Promise<unknown> => sleep(time, undefined, { signal }).catch(() => undefined);
    let renewedAt: number | undefined;
    while (!signal.aborted) {
      const askedAt = performance.now();
      let isHeld = await this.claim(this.identity);
      // An attempt that outlasts its timeout was held up by this process, and says nothing of the Lease.
      if (!isHeld && performance.now() - askedAt > ATTEMPT_TIMEOUT + SECOND) isHeld = await this.claim(this.identity);
      if (isHeld) {
        if (renewedAt === undefined) lead();
        renewedAt = askedAt;
      } else if (renewedAt !== undefined && performance.now() - renewedAt > RENEW_DEADLINE) {
        throw new PlainError('Lost the Lease. Stopping, since another replica may be leading.');
      }
      await pause(isHeld ? RENEW_EVERY : ASK_EVERY);
    }
    if (renewedAt !== undefined) await this.claim('');
  }

  /** Names `holder` in the Lease if it is ours, free or expired. Naming nobody releases it. */
  private async claim(holder: string): Promise<boolean> {
    const api = this.api.with({ signal: AbortSignal.timeout(ATTEMPT_TIMEOUT) });
    try {
      const { metadata, spec } = (await api.get(LEASE, this.lease.namespace, this.lease.name)) ?? {};
      const resourceVersion = metadata?.resourceVersion;
      if (resourceVersion !== this.seen.version) this.seen = { version: resourceVersion ?? '', at: performance.now() };
      const isOurs = spec?.holderIdentity === this.identity;
      const age = performance.now() - this.seen.at;
      if (!isOurs && spec?.holderIdentity && age < DURATION) return false;

      const now = new Date().toISOString().replace('Z', '000Z');
      const term = isOurs ? spec : { acquireTime: now, leaseTransitions: spec ? spec.leaseTransitions + 1 : 0 };
      const next = { ...term, holderIdentity: holder, renewTime: now, leaseDurationSeconds: DURATION / SECOND };
      const lease = { ...this.lease, resourceVersion };
      await api.save(LEASES, lease, { metadata: lease, spec: next });
      return true;
    } catch (error) {
      if (!hasCode(error, 409)) this.log.warn(`Cannot reach the Lease: ${messageOf(error)}`);
      return false;
    }
  }
}
