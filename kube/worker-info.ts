/** What the leader tells teams of how it works, so that a namespace's rights are enough to apply its rules. */
import { z } from 'zod';
import { webhookStateSchema } from '../model/inspect/webhook.js';
import { metadataSchema, parsedBy } from '../model/kube/object.js';
import { SOURCE_KINDS } from '../model/kube/reference.js';
import { configSchema } from '../model/policy/policy.js';
import type { Api } from './api.js';
import { hasCode, ignore } from './errors.js';
import { CONFIG_MAPS, resource } from './resources.js';

export const WORKER_INFO = 'rollkeeper-info';

const infoSchema = z.object({
  watched: z.array(z.enum(SOURCE_KINDS)),
  /** Empty for all. */
  namespaces: z.array(z.string()).default([]),
  minReady: z.number(),
  /** The AutoApplyConfigs, without their webhooks and stages. */
  configs: z.array(configSchema),
  /** Only from a worker that serves the webhook for versioned config. */
  webhook: webhookStateSchema.optional(),
});
export type WorkerInfo = z.output<typeof infoSchema>;

const dataSchema = z.object({ 'info.json': parsedBy((text): unknown => JSON.parse(text)).pipe(infoSchema) });
const INFO = resource(CONFIG_MAPS, z.object({ data: dataSchema.optional().catch(undefined) }));
const STORED = resource(CONFIG_MAPS, z.object({ metadata: metadataSchema, data: z.unknown().optional() }));

/**
 * Nothing comes back when no leader has written it, or the caller may not read it. RBAC has no group for "whoever edits
 * somewhere", so it is shown to service accounts, which the role `edit` may impersonate in its own namespace.
 */
export async function readWorkerInfo(
  api: Api,
  systemNamespace: string,
  ownNamespace: string,
): Promise<WorkerInfo | undefined> {
  const read = async (as: Api): Promise<WorkerInfo | undefined> =>
    (await as.get(INFO, systemNamespace, WORKER_INFO))?.data?.['info.json'];
  try {
    return await read(api);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    const headers = { 'impersonate-user': `system:serviceaccount:${ownNamespace}:default` };
    return read(api.with({ headers })).catch(ignore(403));
  }
}

export async function saveWorkerInfo(api: Api, namespace: string, info: z.input<typeof infoSchema>): Promise<void> {
  const stored = await api.get(STORED, namespace, WORKER_INFO);
  const data = { 'info.json': JSON.stringify(info) };
  if (JSON.stringify(stored?.data) === JSON.stringify(data)) return;
  const metadata = { namespace, name: WORKER_INFO, resourceVersion: stored?.metadata.resourceVersion };
  await api.save(CONFIG_MAPS, metadata, { metadata, data });
}
