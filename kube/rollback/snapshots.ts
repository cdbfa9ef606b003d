/** The one way in which a snapshot is made: by the leader for each revision, or by a webhook whose pod cannot wait. */
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import { snapshotName } from '../../model/kube/snapshots.js';
import { digestOfValues } from '../../model/rollback/seal.js';
import { snapshotManifest } from '../../model/rollback/snapshot.js';
import { ignore, KubeError } from '../errors.js';
import type { ClusterContext } from '../restart/context.js';
import { bodiesOf, withoutValues } from './bodies.js';

/**
 * Returns the snapshot's UID, or nothing if there is none and the source has moved on. One that pods may read has no
 * owner, so that no garbage collector takes it from them.
 */
export async function ensureSnapshot(
  { api, digester }: ClusterContext,
  place: { namespace: string; source: SourceId },
  digest: string,
  owner?: { name: string; uid: string },
): Promise<string | undefined> {
  const { namespace, source } = place;
  const [at, name] = [bodiesOf(source), snapshotName(source, digest)];
  // A quota is charged even for a create that finds its name taken.
  let snapshot = await api.get(at, namespace, name);
  if (!snapshot) {
    const body = await api.get(at, namespace, splitSource(source).name);
    if (!body || digestOfValues(digester, place, body) !== digest) return undefined;
    const manifest = snapshotManifest(source, digest, body, owner);
    const made = await api.create(at, namespace, manifest).catch(ignore(409)).catch(withoutValues);
    snapshot = made === undefined ? await api.get(at, namespace, name) : at.parse(made);
  }
  if (!snapshot) return undefined;
  if (!snapshot.immutable || digestOfValues(digester, place, snapshot) !== digest)
    throw new KubeError(422, `another ${at.kind} has the name ${name}, and must be deleted first`);
  const { uid, ownerReferences } = snapshot.metadata;
  if (!owner && ownerReferences.length > 0)
    await api.merge(at, { namespace, name }, { metadata: { uid, ownerReferences: null } }).catch(withoutValues);
  return uid;
}
