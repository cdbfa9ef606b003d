import type { Cache } from '../../../kube/cache.js';
import { ARGO_ROLLOUTS, PODS, WORKLOADS, type Resource } from '../../../kube/resources.js';
import { isFinished, isReplaceable, type Pod } from '../../../model/kube/pod.js';
import type { SourceId } from '../../../model/kube/reference.js';
import { asksFor, hasExtras } from '../../../model/policy/selection.js';
import { workloadKey, type Workload, type WorkloadRef } from '../../../model/workload/workload.js';

/** Who uses which source, indexed, so that the cost of an edit does not depend on the size of the cluster. */
export class Usage {
  private readonly byUid = new Map<string, Pod>();
  private readonly bySource = new Map<string, Set<string>>();
  /** The few workloads whose annotations ask for sources that their pods do not refer to. */
  private readonly askers = new Map<string, Workload>();
  private readonly workloads = new Map<string, Workload>();
  private readonly byTemplate = new Map<string, Set<string>>();
  /** By workload that is polled, the namespace of an edit that has come since it was last asked for. */
  readonly unread = new Map<string, { namespace: string }>();
  private readonly listeners: ((workload: Workload) => void)[] = [];

  constructor(private readonly cache: Cache) {
    cache.of(PODS).observe((_, { before, after }) => {
      if (before) this.remove(before);
      if (after && isReplaceable(after) && !isFinished(after)) this.add(after);
    });
    for (const kind of watchedWorkloads(cache))
      cache.of(kind).observe((workload, { after }) => this.note(workload, after));
  }

  /** Takes in a workload as it is now, or that it is gone. */
  note(ref: WorkloadRef, workload: Workload | undefined): void {
    const key = workloadKey(ref);
    const [before, after] = [this.workloads.get(key), workload && isTopLevel(workload) ? workload : undefined];
    for (const source of before ? sourceKeys(before) : []) unlink(this.byTemplate, source, key);
    for (const source of after ? sourceKeys(after) : []) link(this.byTemplate, source, key);
    if (after) this.workloads.set(key, after);
    else this.workloads.delete(key);
    if (after && hasExtras(after.settings.selection)) this.askers.set(key, after);
    else this.askers.delete(key);
    for (const one of [before, after]) {
      const isNews = one && (before?.template !== after?.template || hasExtras(one.settings.selection));
      if (isNews) for (const listener of this.listeners) listener(one);
    }
  }

  /** Tells of each workload whose sources may have come into use or gone out of it, beginning with all that there are. */
  observe(listener: (workload: Workload) => void): void {
    this.listeners.push(listener);
    for (const workload of this.workloads.values()) listener(workload);
  }

  /** The workloads whose pod templates name the source. They may have no pod. */
  templates(namespace: string, source: SourceId): Workload[] {
    return [...(this.byTemplate.get(`${namespace}/${source}`) ?? [])].flatMap((key) => this.workloads.get(key) ?? []);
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
    const key = `${namespace}/${source}`;
    return this.bySource.has(key) || this.byTemplate.has(key) || this.isAskedFor(namespace, source);
  }

  /** A workload that has yet to be read again may turn out to use a source here. */
  isInDoubt(namespace: string): boolean {
    return [...this.unread.values()].some((edit) => edit.namespace === namespace);
  }

  private isAskedFor(namespace: string, source: SourceId): boolean {
    return [...this.askers.values()].some(
      (one) => one.namespace === namespace && asksFor(one.settings.selection, source),
    );
  }

  private add(pod: Pod): void {
    this.byUid.set(pod.uid, pod);
    for (const key of sourceKeys(pod)) link(this.bySource, key, pod.uid);
  }

  private remove(pod: Pod): void {
    this.byUid.delete(pod.uid);
    for (const key of sourceKeys(pod)) unlink(this.bySource, key, pod.uid);
  }
}

function link(index: Map<string, Set<string>>, key: string, member: string): void {
  index.set(key, (index.get(key) ?? new Set()).add(member));
}

function unlink(index: Map<string, Set<string>>, key: string, member: string): void {
  const members = index.get(key);
  if (members?.delete(member) && members.size === 0) index.delete(key);
}

export function watchedWorkloads(cache: Cache): Resource<Workload>[] {
  return [...WORKLOADS, ARGO_ROLLOUTS].filter((kind) => cache.has(kind));
}

function sourceKeys({ namespace, reads }: Pod | Workload): string[] {
  return reads.map(({ source }) => `${namespace}/${source}`);
}

/** A Deployment copies its annotations to its ReplicaSets, where they do not count. */
export function isTopLevel({ kind, owner }: Workload): boolean {
  return kind !== 'ReplicaSet' || !owner;
}
