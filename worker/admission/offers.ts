/** Which snapshots of a source there are for a new pod, and that the one which it is given exists. */
import { HISTORIES, metadataOf } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { cachedSnapshot, digestOfSource, namedSnapshot, servedDigest } from '../../kube/rollback/archive.js';
import { ensureSnapshot } from '../../kube/rollback/snapshots.js';
import type { Pod } from '../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import type { Place } from '../../model/rollback/seal.js';
import { historyName, type History } from '../../model/source/history.js';
import { currentOf } from '../../model/source/revisions.js';
import { lacking, type Source } from '../../model/source/source.js';
import { isRecorded } from '../../model/source/summarized.js';
import { bindingOf, TRUSTED_FOR } from '../../model/source/versions.js';
import type { Reference } from '../../model/versions/references.js';
import { revisionOf } from '../../model/versions/versions.js';
import { inTime } from './in-time.js';

export interface Offer extends Place {
  history?: History;
  /** The history tells of the source's last edit. */
  isRecorded: boolean;
  /** The digests of the content that a new template gets, and of what has passed for this one. */
  current?: string;
  bound?: string;
}

export class Offers {
  /** When the API server last agreed with each cached history. */
  private readonly confirmedAt = new WeakMap<History, number>();
  private readonly making = new Map<string, Promise<string | undefined>>();

  constructor(private readonly context: ClusterContext) {}

  /** A new template may come moments after the edit that it needs, so for one the source is looked at afresh. */
  async to(pod: Pod, id: SourceId): Promise<Offer | undefined> {
    const place = { namespace: pod.namespace, source: id };
    const history = await this.historyOf(place);
    const bound = bindingOf(history?.versions, pod)?.digest;
    const source = await this.sourceOf(place, bound === undefined);
    const isKnown = history && source && isRecorded(history, source.content);
    const current = isKnown
      ? servedDigest(this.context, history, source)
      : source && digestOfSource(this.context, place, source);
    return (current ?? bound) ? { ...place, history, isRecorded: isKnown === true, current, bound } : undefined;
  }

  /** Nothing comes back when the pod has to read the source itself. */
  async provide(
    offer: Offer,
    wanted: string | undefined,
    references: Reference[],
    dryRun: boolean,
  ): Promise<{ digest: string; revision: number } | undefined> {
    const { history, current } = offer;
    // A template may need a key that was added after the content which it would be given.
    const wouldStartOn = (digest: string): boolean => {
      const { content } = namedSnapshot(this.context, offer, digest) ?? {};
      return !content || references.every(({ reads }) => reads.every((read) => lacking(read, content).length === 0));
    };
    const digest = wanted && [wanted, current ?? wanted].find(wouldStartOn);
    if (digest === undefined || !(await this.exists(offer, digest, dryRun))) return undefined;
    const next = history?.revisionLog ? currentOf(history.revisionLog).number + 1 : 1;
    return { digest, revision: (history && revisionOf(history, digest)) ?? next };
  }

  /** One that cannot be made, as under a full quota, is told of by the leader. */
  private async exists(offer: Offer, digest: string, dryRun: boolean): Promise<boolean> {
    const cached =
      digest === offer.bound
        ? namedSnapshot(this.context, offer, digest)
        : cachedSnapshot(this.context, offer, { digest });
    if (cached?.isOwned === false || dryRun) return cached !== undefined;
    const making =
      this.making.get(digest) ??
      ensureSnapshot(this.context, offer, digest)
        .catch(() => undefined)
        .finally(() => this.making.delete(digest));
    this.making.set(digest, making);
    return (await making) !== undefined;
  }

  /** A watch can stall, and the leader keeps a spent snapshot only for a while. */
  private async historyOf({ namespace, source }: Place): Promise<History | undefined> {
    const cached = this.context.cache.of(HISTORIES).get(namespace, historyName(source));
    const now = Date.now();
    if (cached && now < (this.confirmedAt.get(cached) ?? 0) + TRUSTED_FOR) return cached;
    const live = await inTime<History | undefined | null>(
      this.context.live.get(HISTORIES, namespace, historyName(source)),
      null,
    );
    if (cached && live?.resourceVersion === cached.resourceVersion) this.confirmedAt.set(cached, now);
    // One that has been deleted is about to be made again.
    return live ?? cached;
  }

  private async sourceOf({ namespace, source }: Place, isFresh: boolean): Promise<Source | undefined> {
    const { cache, live, sources } = this.context;
    const { name } = splitSource(source);
    if (!sources.configmap) return undefined;
    const cached = cache.of(sources.configmap).get(namespace, name);
    if (!isFresh) return cached;
    const resource = sources.configmap;
    const afresh = async (): Promise<Source | undefined> => {
      const { resourceVersion } = (await live.get(metadataOf(resource), namespace, name)) ?? {};
      return resourceVersion === cached?.resourceVersion ? cached : live.get(resource, namespace, name);
    };
    return inTime(afresh(), cached);
  }
}
