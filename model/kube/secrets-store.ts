import { z } from 'zod';
import { listOf, metadataSchema, type Strings } from './object.js';
import type { SourceId } from './reference.js';

/** A SecretProviderClassPodStatus: what the Secrets Store CSI driver has mounted into one pod, from one class. */
export interface MountStatus {
  namespace: string;
  name: string;
  source: SourceId;
  /** The pod's UID. A StatefulSet's next pod takes over the status of the last, name and all. */
  pod?: string;
  /** By the id of each object in the store. */
  versions: Strings;
}

export const mountStatusSchema = z
  .object({
    metadata: metadataSchema.extend({ ownerReferences: listOf(z.object({ kind: z.string(), uid: z.string() })) }),
    status: z
      .object({
        secretProviderClassName: z.string().default(''),
        mounted: z.boolean().default(false),
        objects: listOf(z.object({ id: z.string().default(''), version: z.string().default('') })),
      })
      .prefault({}),
  })
  .transform(({ metadata, status }): MountStatus => ({
    namespace: metadata.namespace,
    name: metadata.name,
    source: `secretproviderclass/${status.secretProviderClassName}`,
    pod: status.mounted ? metadata.ownerReferences.find(({ kind }) => kind === 'Pod')?.uid : undefined,
    versions: Object.fromEntries(status.objects.map(({ id, version }) => [id, version])),
  }));
