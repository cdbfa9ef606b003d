/** A snapshot is an immutable copy of a source's values, beside it and of the same kind. */
import { z } from 'zod';
import { API_VERSION, GROUP, metadataSchema, stringsSchema, type Strings } from '../kube/object.js';
import type { SourceId } from '../kube/reference.js';
import { snapshotName } from '../kube/snapshots.js';
import { managedFieldsSchema } from '../source/health-report.js';

export const SNAPSHOT_OF = `${GROUP}/snapshot-of`;

/** A ConfigMap or Secret with its values as the API server spells them. It is never kept or passed on. */
export const bodySchema = z.object({
  metadata: metadataSchema.extend({ managedFields: managedFieldsSchema }),
  immutable: z.boolean().default(false),
  data: stringsSchema.default({}),
  binaryData: stringsSchema.default({}),
});
export type Body = z.output<typeof bodySchema>;

export interface Values {
  data: Strings;
  binaryData: Strings;
}

/**
 * It has none of the source's labels and annotations, by which other tools would prune, mount or replicate it.
 * A Secret's is Opaque, since controllers act on the other types.
 */
export function snapshotManifest(
  source: SourceId,
  digest: string,
  { data, binaryData }: Values,
  history?: { name: string; uid: string },
): object {
  return {
    metadata: {
      name: snapshotName(source, digest),
      labels: { [`${GROUP}/snapshot`]: 'true' },
      annotations: { [SNAPSHOT_OF]: source, 'reloader.stakater.com/ignore': 'true' },
      ownerReferences: history && [
        { apiVersion: API_VERSION, kind: 'ConfigHistory', name: history.name, uid: history.uid },
      ],
    },
    immutable: true,
    data,
    ...(Object.keys(binaryData).length > 0 && { binaryData }),
  };
}

/** Keeps values that no snapshot holds from an undo by hand. It goes with its source, or when someone deletes it. */
export function rescueManifest({ metadata: { name, uid }, data, binaryData }: Body, kind: string): object {
  return {
    metadata: {
      generateName: `${name}-before-undo-`,
      annotations: { 'reloader.stakater.com/ignore': 'true' },
      ownerReferences: [{ apiVersion: 'v1', kind, name, uid }],
    },
    immutable: true,
    data,
    ...(Object.keys(binaryData).length > 0 && { binaryData }),
  };
}
