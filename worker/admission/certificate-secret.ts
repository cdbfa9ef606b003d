/** The Secret through which all replicas share the webhook's certificate. */
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { metadataSchema } from '../../model/kube/object.js';
import type { KeyPair } from './certificate.js';

export const CERTIFICATE_SECRET = 'rollkeeper-webhook-tls';

export interface StoredPair extends KeyPair {
  resourceVersion: string;
}

const textSchema = z
  .string()
  .transform((encoded) => Buffer.from(encoded, 'base64').toString())
  .catch('');
const STORED = resource(
  SECRETS,
  z
    .object({ metadata: metadataSchema, data: z.object({ 'tls.crt': textSchema, 'tls.key': textSchema }).optional() })
    .transform(({ metadata: { resourceVersion }, data }): StoredPair => ({
      resourceVersion,
      cert: data?.['tls.crt'] ?? '',
      key: data?.['tls.key'] ?? '',
    })),
);

export function readPair(api: Api, namespace: string): Promise<StoredPair | undefined> {
  return api.get(STORED, namespace, CERTIFICATE_SECRET);
}

/** Writes over the version that was read, so of two workers that renew at once only one succeeds. */
export async function savePair(api: Api, namespace: string, { cert, key }: KeyPair, over?: StoredPair): Promise<void> {
  const metadata = { namespace, name: CERTIFICATE_SECRET, resourceVersion: over?.resourceVersion };
  const body = { metadata, data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) } };
  await (over ? api.merge(SECRETS, metadata, body) : api.create(SECRETS, namespace, body));
}
