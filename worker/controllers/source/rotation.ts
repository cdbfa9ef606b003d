import { HISTORIES, MOUNT_STATUSES } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import { SECOND } from '../../../model/duration.js';
import { isReplaceable } from '../../../model/kube/pod.js';
import type { SourceId } from '../../../model/kube/reference.js';
import { baseline, DIGEST_FORMAT, historyManifest, historyName, type History } from '../../../model/source/history.js';
import { recordMounts, SETTLE, withSettledVersions, type Mount } from '../../../model/source/rotation.js';
import type { ControllerContext } from '../context.js';
import type { SourceRef } from './recorder.js';
import type { Usage } from './usage.js';

/** Records the rotations of a SecretProviderClass, and pins the pods that one leaves behind. */
export class Rotations {
  /** By source, and then by pod, object and version: when this leader first saw that. */
  private readonly sightings = new Map<string, Map<string, number>>();

  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly confirmKey: () => Promise<void>,
    private readonly lookAgain: (key: string, delay: number) => void,
  ) {}

  async record({ namespace, id: source }: SourceRef): Promise<void> {
    const { api, log } = this.context;
    const stored = await api.get(HISTORIES, namespace, historyName(source));
    const mounts = await this.mountsOf(namespace, source);
    if (!stored && !mounts.some(({ versions }) => versions)) return;
    if (stored && !this.usage.isUsed(namespace, source)) {
      this.sightings.delete(`${namespace}/${source}`);
      await api.delete(HISTORIES, stored, { preconditions: { resourceVersion: stored.resourceVersion } });
      return;
    }
    const history = await this.comparable(stored, namespace, source);
    const next = recordMounts(history, this.settled(history, mounts), Date.now());
    if (stored && JSON.stringify(historyManifest(next)) === JSON.stringify(historyManifest(stored))) return;

    await api.save(HISTORIES, next, historyManifest(next));
    if (next.changes > (stored?.changes ?? 0)) log.info({ source: `${namespace}/${source}` }, 'Recorded a rotation');
  }

  private settled(history: History, mounts: Mount[]): Mount[] {
    const [id, now] = [`${history.namespace}/${history.source}`, Date.now()];
    const [before, after] = [this.sightings.get(id), new Map<string, number>()];
    const result = withSettledVersions(history, mounts, (uid, key) => {
      const sighting = [uid, key, mounts.find((mount) => mount.uid === uid)?.versions?.get(key)].join(' ');
      const since = before?.get(sighting) ?? now;
      after.set(sighting, since);
      this.lookAgain(id, Math.max(SECOND, since + SETTLE - now));
      return now - since;
    });
    this.sightings.set(id, after);
    return result;
  }

  private async mountsOf(namespace: string, source: SourceId): Promise<Mount[]> {
    const { cache } = this.context;
    const statuses = cache
      .of(MOUNT_STATUSES)
      .list(namespace)
      .filter((status) => status.source === source);
    const byPod = new Map(statuses.map(({ pod, versions }) => [pod, this.context.digester.contentOf(versions)]));
    const consumers = await consumersAmong(
      cache,
      this.usage.candidates(namespace, source).filter(isReplaceable),
      source,
    );
    return consumers.map(({ pod }) => ({
      uid: pod.uid,
      versions: byPod.get(pod.uid),
      byName: !pod.reads.some((read) => read.source === source),
    }));
  }

  /** Digests of another key or format would make every mount look rotated. */
  private async comparable(stored: History | undefined, namespace: string, source: SourceId): Promise<History> {
    if (stored?.format === DIGEST_FORMAT && stored.keyId === this.context.digester.keyId) return stored;
    if (stored) await this.confirmKey();
    return {
      ...baseline(namespace, source, this.context.digester.keyId, undefined),
      resourceVersion: stored?.resourceVersion,
    };
  }
}
