import { z } from 'zod';
import { metadataSchema } from '../model/kube/object.js';
import { HEALTH_MANAGER, managedFieldsSchema, reportingPatch, type Health } from '../model/source/health-report.js';
import type { Source } from '../model/source/source.js';
import type { Api } from './api.js';
import { ignore } from './errors.js';
import { CONFIG_MAPS, pathOf, resource } from './resources.js';
import { withoutValues } from './rollback/bodies.js';

const reportedSchema = z.object({ metadata: metadataSchema.extend({ managedFields: managedFieldsSchema }) });
const REPORTED = { ...resource(CONFIG_MAPS, reportedSchema), metadataOnly: true };

/** With no `health`, it takes the verdict off. It does nothing if the ConfigMap has been written to since it was judged. */
export async function writeHealth(api: Api, judged: Source, health: Health | undefined): Promise<void> {
  const { namespace, name, resourceVersion } = judged;
  const { metadata } = (await api.get(REPORTED, namespace, name)) ?? {};
  if (metadata?.resourceVersion !== resourceVersion) return;
  await api.transport
    .json({
      method: 'PATCH',
      path: pathOf(CONFIG_MAPS, namespace, name),
      headers: { 'content-type': 'application/merge-patch+json' },
      query: { fieldManager: HEALTH_MANAGER },
      body: reportingPatch(metadata, health),
    })
    .catch(ignore(404, 409))
    .catch(withoutValues);
}
