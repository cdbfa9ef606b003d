import type { Cache } from '../../kube/cache.js';
import { PODS, WORKLOADS } from '../../kube/resources.js';
import { isFinished, isReplaceable, type Pod } from '../../model/kube/pod.js';
import type { SourceId } from '../../model/kube/reference.js';
import { asksFor, hasExtras } from '../../model/policy/selection.js';
import { workloadKey, type Workload } from '../../model/kube/workload.js';

/** Who uses which source, indexed, so that the cost of an edit does not depend on the size of the cluster. */
export class Usage {
  private readonly byUid = new Map<string, Pod>();
  private readonly bySource = new Map<string, Set<string>>();
  /** The few workloads whose annotations ask for sources that their pods do not refer to. */
  private readonly askers = new Map<string, Workload>();

  constructor(private readonly cache: Cache) {
    cache.of(PODS).observe((_, { before, after }) => {
      if (before) this.remove(before);
      if (after && isReplaceable(after) && !isFinished(after)) this.add(after);
    });
    for (const kind of WORKLOADS) {
      cache.of(kind).observe((workload, { after }) => {
        if (after && asksForExtras(after)) this.askers.set(workloadKey(after), after);
        else this.askers.delete(workloadKey(workload));
      });
    }
  }

  pod(uid: string): Pod | undefined {
    return this.byUid.get(uid);
  }

  /** The pods that may read the source. There can be more of them than do, but not fewer. */
  candidates(namespace: string, source: SourceId): Pod[] {
    if (this.isAskedFor(namespace, source)) return this.cache.of(PODS).list(namespace);
    return [...(this.bySource.get(`${namespace}/${source}`) ?? [])].flatMap((uid) => this.byUid.get(uid) ?? []);
  }

  isUsed(namespace: string, source: SourceId): boolean {
    return this.bySource.has(`${namespace}/${source}`) || this.isAskedFor(namespace, source);
  }

  private isAskedFor(namespace: string, source: SourceId): boolean {
    return [...this.askers.values()].some(
      (one) => one.namespace === namespace && asksFor(one.settings.selection, source),
    );
  }

  private add(pod: Pod): void {
    this.byUid.set(pod.uid, pod);
    for (const key of sourceKeys(pod)) this.bySource.set(key, (this.bySource.get(key) ?? new Set()).add(pod.uid));
  }

  private remove(pod: Pod): void {
    this.byUid.delete(pod.uid);
    for (const key of sourceKeys(pod)) {
      const uids = this.bySource.get(key);
      if (uids?.delete(pod.uid) && uids.size === 0) this.bySource.delete(key);
    }
  }
}

export function sourceKeys({ namespace, reads }: Pod): string[] {
  return reads.map(({ source }) => `${namespace}/${source}`);
}

/** A Deployment copies its annotations to its ReplicaSets, where they do not count. */
export function isTopLevel({ kind, owner }: Workload): boolean {
  return kind !== 'ReplicaSet' || !owner;
}

export function asksForExtras(workload: Workload): boolean {
  return isTopLevel(workload) && hasExtras(workload.settings.selection);
}
