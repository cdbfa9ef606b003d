import { metadataOf, NAMESPACES } from '../../kube/resources.js';
import { whyUnversioned } from '../../model/inspect/webhook.js';
import type { ClientReaders } from './readers.js';

/** Nothing is said where the namespace or the worker's word cannot be read. */
export async function webhookWarnings({ reader, webhook }: ClientReaders, namespace: string): Promise<string[]> {
  if (!webhook) return [];
  const found = await reader.get(metadataOf(NAMESPACES), '', namespace);
  const warning = found && whyUnversioned(found.labels, webhook, Date.now());
  return warning ? [warning] : [];
}
