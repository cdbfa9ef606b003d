import { retryConflicts } from '../../../kube/api.js';
import { ignore } from '../../../kube/errors.js';
import { HISTORIES, MOUNT_STATUSES, PODS } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import { SECOND } from '../../../model/duration.js';
import { isLive, isReplaceable } from '../../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../../model/kube/reference.js';
import { protectedNamespaces } from '../../../model/policy/policy.js';
import { baseline, DIGEST_FORMAT, historyManifest, historyName, type History } from '../../../model/source/history.js';
import { recordMounts, SETTLE, withSettledVersions, type Mount } from '../../../model/source/rotation.js';
import type { Digester } from '../../../model/source/source.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import type { Usage } from './usage.js';

/** Keeps a ConfigHistory beside every SecretProviderClass in use, and pins the pods that a rotation leaves behind. */
export function recordRotations(
  context: ControllerContext,
  usage: Usage,
  digester: Digester,
  confirmKey: () => Promise<void>,
): WorkQueue {
  const { api, cache, log, systemNamespace } = context;
  /** By source, and then by pod, object and version: when this leader first saw that. */
  const sightings = new Map<string, Map<string, number>>();
  const queue = workQueue(context, 'rotations', 4, (key) => {
    const namespace = key.slice(0, key.indexOf('/'));
    return retryConflicts(() => reconcile(namespace, key.slice(namespace.length + 1) as SourceId));
  });
  const add = (namespace: string, source: SourceId): void => {
    if (splitSource(source).kind === 'secretproviderclass' && !protectedNamespaces(systemNamespace).includes(namespace))
      queue.add(`${namespace}/${source}`);
  };
  cache.of(MOUNT_STATUSES).observe(({ namespace, source }) => add(namespace, source));
  cache.of(HISTORIES).observe(({ namespace, source }) => add(namespace, source));
  cache.of(PODS).subscribe((pod, { before, after }) => {
    if (before?.uid !== after?.uid || !isLive(pod)) for (const { source } of pod.reads) add(pod.namespace, source);
  });
  return queue;

  async function reconcile(namespace: string, source: SourceId): Promise<void> {
    const stored = await api.get(HISTORIES, namespace, historyName(source));
    const mounts = await mountsOf(namespace, source);
    if (!stored && !mounts.some(({ versions }) => versions)) return;
    if (stored && !usage.isUsed(namespace, source)) {
      sightings.delete(`${namespace}/${source}`);
      await api.delete(HISTORIES, stored, { preconditions: { resourceVersion: stored.resourceVersion } });
      return;
    }
    const history = await comparable(stored, namespace, source);
    const next = recordMounts(history, settled(history, mounts), Date.now());
    if (stored && JSON.stringify(historyManifest(next)) === JSON.stringify(historyManifest(stored))) return;
    // A namespace that is being deleted takes no new objects, and needs none.
    await api.save(HISTORIES, next, historyManifest(next)).catch(ignore(404));
    if (next.changes > (stored?.changes ?? 0)) log.info({ source: `${namespace}/${source}` }, 'Recorded a rotation');
  }

  function settled(history: History, mounts: Mount[]): Mount[] {
    const [id, now] = [`${history.namespace}/${history.source}`, Date.now()];
    const [before, after] = [sightings.get(id), new Map<string, number>()];
    const result = withSettledVersions(history, mounts, (uid, key) => {
      const sighting = [uid, key, mounts.find((mount) => mount.uid === uid)?.versions?.get(key)].join(' ');
      const since = before?.get(sighting) ?? now;
      after.set(sighting, since);
      queue.add(id, Math.max(SECOND, since + SETTLE - now));
      return now - since;
    });
    sightings.set(id, after);
    return result;
  }

  async function mountsOf(namespace: string, source: SourceId): Promise<Mount[]> {
    const statuses = cache
      .of(MOUNT_STATUSES)
      .list(namespace)
      .filter((status) => status.source === source);
    const byPod = new Map(statuses.map(({ pod, versions }) => [pod, digester.contentOf(versions)]));
    const consumers = await consumersAmong(cache, usage.candidates(namespace, source).filter(isReplaceable), source);
    return consumers.map(({ pod }) => ({
      uid: pod.uid,
      versions: byPod.get(pod.uid),
      byName: !pod.reads.some((read) => read.source === source),
    }));
  }

  /** Digests of another key or format would make every mount look rotated. */
  async function comparable(stored: History | undefined, namespace: string, source: SourceId): Promise<History> {
    if (stored?.format === DIGEST_FORMAT && stored.keyId === digester.keyId) return stored;
    if (stored) await confirmKey();
    return { ...baseline(namespace, source, digester.keyId, undefined), resourceVersion: stored?.resourceVersion };
  }
}
