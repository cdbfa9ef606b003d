/** The API server hides a failed call of a webhook that it may ignore, so only a write that comes back changed tells. */
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { CONFIG_MAPS, pathOf } from '../../kube/resources.js';
import { GROUP, metadataSchema } from '../../model/kube/object.js';
import type { PatchOperation } from './review.js';

export const PROBE_LABEL = `${GROUP}/webhook-probe`;
export const PROBE_PATCH: PatchOperation[] = [
  { op: 'add', path: '/metadata/annotations', value: { [PROBE_LABEL]: 'reached' } },
];

const answerSchema = z.object({ metadata: metadataSchema });

/** A dry run of a ConfigMap in the worker's own namespace. One of a pod would take the right to run anything there. */
export async function reachesWebhook(api: Api, namespace: string): Promise<boolean> {
  const answer = await api.transport.json({
    method: 'POST',
    path: pathOf(CONFIG_MAPS, namespace),
    query: { dryRun: 'All' },
    body: { metadata: { generateName: 'rollkeeper-probe-', labels: { [PROBE_LABEL]: 'true' } } },
  });
  return PROBE_LABEL in answerSchema.parse(answer).metadata.annotations;
}
