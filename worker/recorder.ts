import { consumersAmong } from '../activities/restart/consumers.js';
import { retryConflicts } from '../kube/api.js';
import { hasCode, ignore } from '../kube/errors.js';
import { HISTORIES, metadataOf, PODS, WORKLOADS, type Resource } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import {
  baseline,
  DIGEST_FORMAT,
  historyManifest,
  historyName,
  pinnedPods,
  withoutPods,
  type History,
} from '../model/history.js';
import { recordChange } from '../model/pinning.js';
import { isLive, isReplaceable } from '../model/pod.js';
import { protectedNamespaces } from '../model/policy.js';
import { splitSource, type SourceId } from '../model/reference.js';
import { asksFor } from '../model/selection.js';
import { changedKeys, sameContent, type Digester, type Source } from '../model/source.js';
import { announce, workQueue, type LoopContext } from './context.js';
import type { WorkQueue } from './queue.js';
import { Sightings, type Seen } from './sightings.js';
import { asksForExtras, sourceKeys, type Usage } from './usage.js';

/** Tidying is in no hurry, and one write then does for many pods. */
const TIDY_AFTER = 5 * SECOND;

interface Subject {
  key: string;
  namespace: string;
  id: SourceId;
  name: string;
  resource: Resource<Source>;
}

/** Keeps a ConfigHistory beside every source in use, and pins the pods that an edit leaves behind. */
export class Recorder {
  private readonly edits: WorkQueue;
  private readonly leftovers: WorkQueue;
  private readonly sightings = new Sightings();

  /** `confirmKey` throws unless the digest key is still the installation's. */
  constructor(
    private readonly context: LoopContext,
    private readonly usage: Usage,
    private readonly digester: Digester,
    private readonly confirmKey: () => Promise<void>,
  ) {
    this.edits = workQueue(context, 'recorder', 8, (key) =>
      this.withSubject(key, (subject) => this.reconcile(subject)),
    );
    this.leftovers = workQueue(context, 'tidier', 2, (key) => this.withSubject(key, (subject) => this.tidy(subject)));
    this.listen();
  }

  /** Every source in use has its history, and every edit seen is recorded. */
  get idle(): boolean {
    return this.edits.idle;
  }

  private listen(): void {
    const { cache, sources } = this.context;
    for (const resource of Object.values(sources)) {
      cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
        if (sameContent(before?.content, after?.content)) return;
        const key = `${namespace}/${id}`;
        const readers = this.usage.candidates(namespace, id);
        if (before ?? readers.length > 0) this.sightings.note(key, before, after, readers);
        this.edits.add(key);
      });
    }
    cache.of(PODS).observe((pod, { before, after }) => {
      if (after && before?.uid !== after.uid && isReplaceable(pod))
        for (const key of sourceKeys(pod)) this.edits.add(key);
      if (before && (!after || !isLive(after)))
        for (const key of sourceKeys(before)) this.leftovers.add(key, TIDY_AFTER);
    });
    cache.of(HISTORIES).observe(({ namespace, source }) => {
      this.edits.add(`${namespace}/${source}`);
      this.leftovers.add(`${namespace}/${source}`, TIDY_AFTER);
    });
    for (const kind of WORKLOADS) {
      cache.of(kind).observe((workload, { before }) => {
        for (const one of [before, workload]) {
          if (!one || !asksForExtras(one)) continue;
          const { namespace, settings } = one;
          const present = Object.values(sources).flatMap((resource) => cache.of(resource).list(namespace));
          const named = present.map(({ id }) => id).filter((id) => asksFor(settings.selection, id));
          for (const id of [...settings.selection.extra, ...named]) {
            this.edits.add(`${namespace}/${id}`);
            this.leftovers.add(`${namespace}/${id}`, TIDY_AFTER);
          }
        }
      });
    }
  }

  private async withSubject(key: string, work: (subject: Subject) => Promise<void>): Promise<void> {
    const namespace = key.slice(0, key.indexOf('/'));
    const id = key.slice(namespace.length + 1) as SourceId;
    const { kind, name } = splitSource(id);
    const resource = this.context.sources[kind];
    if (!resource || protectedNamespaces(this.context.systemNamespace).includes(namespace))
      return this.sightings.forget(key);
    try {
      await work({ key, namespace, id, name, resource });
    } catch (error) {
      // A namespace that is being deleted takes no new objects, and needs none.
      const isGoing =
        hasCode(error, 403, 404) &&
        (error.code === 404 || error.causes.some(({ reason }) => reason === 'NamespaceTerminating'));
      if (!isGoing) throw error;
    }
  }

  private async reconcile(subject: Subject): Promise<void> {
    const { key, namespace, id, name, resource } = subject;
    const { cache } = this.context;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    if (!history && !this.usage.isUsed(namespace, id)) return this.leftovers.add(key, TIDY_AFTER);
    const isCurrent =
      history && this.isOurs(history) && sameContent(history.content, cache.of(resource).get(namespace, name)?.content);
    if (isCurrent && !this.sightings.get(key)) return;
    await this.sightings.consume(key, (seen) => retryConflicts(() => this.record(subject, seen)));
  }

  /** False when the watch has yet to show the latest edit, whose event will bring us back here. */
  private async record(subject: Subject, seen: Seen | undefined): Promise<boolean> {
    const { namespace, id, name, resource } = subject;
    const { api, cache } = this.context;
    // History, then source, then pods: each is at least as new as the one before.
    const stored = await api.get(HISTORIES, namespace, historyName(id));
    const cached = cache.of(resource).get(namespace, name);
    if (stored && !this.isOurs(stored)) return this.startOver(stored, cached);
    const history = stored ?? baseline(namespace, id, this.digester.keyId, this.firstContent(subject, seen, cached));

    // An edit and its undo leave the same content, but not for a pod that started between them.
    const wasUndone = seen !== undefined && seen.wasUsed && sameContent(seen.before, cached?.content);
    const hasChanged = wasUndone || !sameContent(history.content, cached?.content);
    if (!hasChanged && (stored ?? cached)) return stored ? true : this.save(history);

    const raw = await api.get({ ...resource, parse: (object: unknown) => object }, namespace, name);
    const source = raw === undefined ? undefined : resource.parse(raw);
    if (!sameContent(source?.content, cached?.content)) return false;
    if (!hasChanged) return this.save(history);

    const consumers = await consumersAmong(cache, (await api.list(PODS, namespace)).filter(isReplaceable), id);
    const changed = new Set(changedKeys(history.content ?? new Map(), source?.content ?? new Map()));
    const unordered = source && this.digester.unordered(splitSource(id).kind, raw, changed);
    const next = recordChange(
      history,
      { content: source?.content, writtenAt: source?.writtenAt, unordered, sighting: seen },
      consumers,
    );
    await this.save(next);
    this.context.log.info(
      { source: subject.key, keys: [...changed].slice(0, 20), stalePods: pinnedPods(next).length },
      'Recorded a change',
    );
    if (source?.immutable && next.pins.length > 0) this.warnOfImmutable(subject, source);
    return true;
  }

  /** First sight is a baseline, unless a pod is known to be older than an edit that was seen. */
  private firstContent(
    { namespace, id }: Subject,
    seen: Seen | undefined,
    source: Source | undefined,
  ): History['content'] {
    const predates = this.usage.candidates(namespace, id).some((pod) => pod.createdAt < (seen?.firstWrittenAt ?? 0));
    return seen?.before && (seen.wasUsed || predates) ? seen.before : source?.content;
  }

  private isOurs({ format, keyId }: History): boolean {
    return format === DIGEST_FORMAT && keyId === this.digester.keyId;
  }

  /** Digests that cannot be compared would make every pod look stale. */
  private async startOver(
    { namespace, source: id, resourceVersion, format }: History,
    source: Source | undefined,
  ): Promise<boolean> {
    await this.confirmKey();
    await this.save({ ...baseline(namespace, id, this.digester.keyId, source?.content), resourceVersion });
    const cause = format === DIGEST_FORMAT ? 'The digest key has changed' : 'Its history is in another format';
    const message = `${cause}, so ${id} has a new baseline. An edit not yet rolled out needs: rollkeeper restart ${id} -n ${namespace}`;
    announce(this.context, this.refOf(namespace, id, source), { type: 'Warning', reason: 'NewBaseline', message });
    return true;
  }

  private warnOfImmutable({ namespace, id }: Subject, source: Source): void {
    const message = `${id} is immutable and has new content. A node that still runs a pod on the old content may serve that to new pods too; a new name is safer.`;
    announce(this.context, this.refOf(namespace, id, source), {
      type: 'Warning',
      reason: 'ImmutableSourceReplaced',
      message,
    });
  }

  private refOf(namespace: string, id: SourceId, source: Source | undefined): Parameters<typeof announce>[1] {
    const { kind, name } = splitSource(id);
    return { apiVersion: 'v1', kind: kind === 'secret' ? 'Secret' : 'ConfigMap', namespace, name, uid: source?.uid };
  }

  private async save(history: History): Promise<true> {
    await this.context.api.save(HISTORIES, history, historyManifest(history));
    return true;
  }

  /** Drops the pins of pods that are gone, and a history that nothing uses. */
  private async tidy({ key, namespace, id }: Subject): Promise<void> {
    const { api, cache } = this.context;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const isUsed = this.usage.isUsed(namespace, id);
    if (!history) return isUsed ? undefined : this.sightings.forget(key);
    if (!isUsed && history.pins.length === 0) {
      await api.delete(HISTORIES, history, { preconditions: { resourceVersion: history.resourceVersion } });
      return;
    }
    const gone = new Set(pinnedPods(history).filter((uid) => !this.usage.pod(uid)));
    if (gone.size === 0) return;
    // The cache may simply not have heard of a pod yet.
    for (const { uid } of await api.list(metadataOf(PODS), namespace)) gone.delete(uid);
    // Whatever came between will show in the watch, and bring us back here.
    if (gone.size > 0) await this.save(withoutPods(history, gone)).catch(ignore(409));
  }
}
