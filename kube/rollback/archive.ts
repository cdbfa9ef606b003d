import { splitSource } from '../../model/kube/reference.js';
import { snapshotName } from '../../model/kube/snapshots.js';
import type { Archive } from '../../model/rollback/blame.js';
import { digestOfContent, sealedLog, type Place } from '../../model/rollback/seal.js';
import type { History } from '../../model/source/history.js';
import type { Revision } from '../../model/source/revisions.js';
import type { Source } from '../../model/source/source.js';
import type { ClusterContext } from '../restart/context.js';

const digests = new WeakMap<Source, { source: string; digest: string }>();

/** The digest that this object's content has as a revision of that source. */
export function digestOfSource({ digester }: ClusterContext, place: Place, object: Source): string {
  const known = digests.get(object);
  const digest = known?.source === place.source ? known.digest : digestOfContent(digester, place, object.content);
  digests.set(object, { source: place.source, digest });
  return digest;
}

/** That of the content which pods are to run, for a source whose last edit the history has recorded. */
export function servedDigest(context: ClusterContext, history: History, source: Source): string {
  return history.versions?.withdrawal?.served.digest ?? digestOfSource(context, history, source);
}

/** A revision's snapshot as the cache has it, unless something else has taken its name. */
export function cachedSnapshot(
  context: ClusterContext,
  history: Place,
  { digest }: Pick<Revision, 'digest'>,
): Source | undefined {
  const snapshot = namedSnapshot(context, history, digest);
  return snapshot && digestOfSource(context, history, snapshot) === digest ? snapshot : undefined;
}

/** What a pod reads under that name. It may have been made with a digest key that is lost, so nothing vouches for it. */
export function namedSnapshot(
  { cache, sources }: ClusterContext,
  { namespace, source }: Place,
  digest: string,
): Source | undefined {
  const resource = sources[splitSource(source).kind];
  const snapshot = resource && cache.of(resource).get(namespace, snapshotName(source, digest));
  return snapshot?.immutable ? snapshot : undefined;
}

export function archiveOf(context: ClusterContext): Archive {
  return {
    logOf: (history) => sealedLog(context.digester, history),
    contentOf: (history, revision) => cachedSnapshot(context, history, revision)?.content,
  };
}
