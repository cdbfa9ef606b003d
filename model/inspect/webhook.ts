import { z } from 'zod';
import { MINUTE } from '../duration.js';
import type { Strings } from '../kube/object.js';
import { VERSIONED_LABEL } from '../policy/versioning.js';

/** What the leader last found of the webhook. It is written once a minute, so that its age tells of a dead worker. */
export const webhookStateSchema = z.object({
  /** Unknown until the first probes have told. */
  isReachable: z.boolean().optional(),
  at: z.number(),
});
export type WebhookState = z.output<typeof webhookStateSchema>;

export const REPORT_EVERY = MINUTE;
const STALE_AFTER = 3 * REPORT_EVERY;

/** Why the new pods of a namespace do not get the versioned config that its label asks for. */
export function whyUnversioned(labels: Strings, webhook: WebhookState | 'off', now: number): string | undefined {
  if (labels[VERSIONED_LABEL] !== 'true') return undefined;
  if (webhook === 'off')
    return (
      `Its namespace has the label ${VERSIONED_LABEL}, but no worker serves the webhook, so new pods read their ` +
      "ConfigMaps as they stand. Run the worker with --versioned-config, or set the chart's versionedConfig.enabled."
    );
  if (now - webhook.at > STALE_AFTER)
    return (
      `No worker has probed the webhook for ${Math.floor((now - webhook.at) / MINUTE)} minutes, so it may be ` +
      'unreachable, and new pods may read their ConfigMaps as they stand. See whether a worker runs.'
    );
  if (webhook.isReachable !== false) return undefined;
  return (
    'The webhook for versioned config is unreachable, so new pods read their ConfigMaps as they stand. ' +
    "Let the API server through to the worker's --webhook-bind-address, and see the worker's log."
  );
}
