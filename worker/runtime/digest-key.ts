import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { PlainError } from '../../model/errors.js';
import { Digester } from '../../model/source/source.js';

export const DIGEST_KEY = 'rollkeeper-digest-key';
const KEY_BYTES = 32;
const KEYS = resource(SECRETS, z.object({ data: z.object({ key: z.string().default('') }).prefault({}) }));

/** Loads the installation's digest key, and stores `fallback` when there is none. */
export async function loadDigestKey(
  api: Api,
  namespace: string,
  fallback: Buffer = randomBytes(KEY_BYTES),
): Promise<Buffer> {
  const stored = await api.get(KEYS, namespace, DIGEST_KEY);
  if (stored) {
    const key = Buffer.from(stored.data.key, 'base64');
    if (key.length >= KEY_BYTES) return key;
    throw new PlainError(
      `Secret ${namespace}/${DIGEST_KEY} holds no key of ${KEY_BYTES} bytes. Delete it to have one made.`,
    );
  }
  try {
    await api.create(SECRETS, namespace, {
      metadata: { name: DIGEST_KEY },
      immutable: true,
      data: { key: fallback.toString('base64') },
    });
    return fallback;
  } catch (error) {
    if (hasCode(error, 404))
      throw new PlainError(`Namespace ${namespace} does not exist. Create it with: rollkeeper setup`);
    if (hasCode(error, 409)) return loadDigestKey(api, namespace);
    throw error;
  }
}

/** Two workers with different keys would take turns at making new baselines, and so miss every edit. */
export async function confirmDigestKey(api: Api, namespace: string, key: Buffer): Promise<void> {
  if (new Digester(await loadDigestKey(api, namespace, key)).keyId === new Digester(key).keyId) return;
  throw new KeyReplaced(`The key in Secret ${namespace}/${DIGEST_KEY} was replaced. Start the worker again to use it.`);
}

export class KeyReplaced extends PlainError {}
