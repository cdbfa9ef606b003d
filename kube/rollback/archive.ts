import { splitSource } from '../../model/kube/reference.js';
import type { Archive } from '../../model/rollback/blame.js';
import { digestOfContent, sealedLog } from '../../model/rollback/seal.js';
import { snapshotName } from '../../model/rollback/snapshot.js';
import type { History } from '../../model/source/history.js';
import type { Revision } from '../../model/source/revisions.js';
import type { Source } from '../../model/source/source.js';
import type { ClusterContext } from '../restart/context.js';

/** A revision's snapshot as the cache has it, unless something else has taken its name. */
export function cachedSnapshot(
  { cache, sources, digester }: ClusterContext,
  history: History,
  { digest }: Revision,
): Source | undefined {
  const resource = sources[splitSource(history.source).kind];
  const snapshot = resource && cache.of(resource).get(history.namespace, snapshotName(history.source, digest));
  return snapshot?.immutable && digestOfContent(digester, history, snapshot.content) === digest ? snapshot : undefined;
}

export function archiveOf(context: ClusterContext): Archive {
  return {
    logOf: (history) => sealedLog(context.digester, history),
    contentOf: (history, revision) => cachedSnapshot(context, history, revision)?.content,
  };
}
