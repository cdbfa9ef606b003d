import { hasCode, ignore, KubeError } from '../../../kube/errors.js';
import { HISTORIES, metadataOf, PODS } from '../../../kube/resources.js';
import { SECOND } from '../../../model/duration.js';
import { messageOf } from '../../../model/errors.js';
import { isLive, isReplaceable } from '../../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../../model/kube/reference.js';
import { protectedNamespaces } from '../../../model/policy/policy.js';
import { asksFor } from '../../../model/policy/selection.js';
import { historyManifest, historyName, pinnedPods, withoutPods } from '../../../model/source/history.js';
import { sameContent } from '../../../model/source/source.js';
import { workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import type { Recorder, SourceRef } from './recorder.js';
import { sourceKeys, type Usage } from './usage.js';

/** Tidying is in no hurry, and one write then does for many pods. */
const COLLECT_AFTER = 5 * SECOND;
/** One write does for all the changes to a source's metadata within this time. */
const NOTE_VERSION_AFTER = SECOND;
/** After an edit is recorded, the next waits this long at most, so that one write does for a stream of them. */
const LONGEST_REST = SECOND;

/** Has the recorder keep a ConfigHistory beside every source in use, and removes what is spent. */
export class HistoryController {
  private readonly edits: WorkQueue;
  private readonly garbage: WorkQueue;
  /** The sources with an edit that was recorded a moment ago. */
  private readonly resting = new Set<string>();

  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly recorder: Recorder,
  ) {
    this.edits = workQueue(
      context,
      'recorder',
      8,
      (key) => this.withSource(key, (ref) => this.reconcile(ref)),
      (key, error) => void this.withSource(key, (ref) => this.warnOfUnrecorded(ref, error)),
    );
    this.garbage = workQueue(context, 'tidier', 2, (key) => this.withSource(key, (ref) => this.garbageCollect(ref)));
    this.listen();
  }

  /** Every source in use has its history, and every edit seen is recorded, but for those that cannot be. */
  get idle(): boolean {
    return this.edits.idle;
  }

  private listen(): void {
    const { cache, sources } = this.context;
    for (const resource of Object.values(sources)) {
      cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
        const key = `${namespace}/${id}`;
        if (before && after && before.operator !== after.operator) this.edits.add(key);
        if (sameContent(before?.content, after?.content)) return this.edits.add(key, NOTE_VERSION_AFTER);
        const readers = this.usage.candidates(namespace, id);
        if (before ?? readers.length > 0) this.recorder.pendingEdits.note(key, before, after, readers);
        this.edits.add(key);
      });
    }
    cache.of(PODS).observe((pod, { before, after }) => {
      if (after && before?.uid !== after.uid && isReplaceable(pod))
        for (const key of sourceKeys(pod)) this.edits.add(key);
      if (before && (!after || !isLive(after)))
        for (const key of sourceKeys(before)) this.garbage.add(key, COLLECT_AFTER);
    });
    cache.of(HISTORIES).observe((history, { after }) => {
      const { namespace, source } = history;
      if (!after && this.usage.isUsed(namespace, source)) this.recorder.lost.set(`${namespace}/${source}`, history);
      else this.recorder.lost.delete(`${namespace}/${source}`);
      this.edits.add(`${namespace}/${source}`);
      this.garbage.add(`${namespace}/${source}`, COLLECT_AFTER);
    });
    this.usage.observe(({ namespace, settings: { selection }, reads }) => {
      const present =
        selection.named.length > 0 ? Object.values(sources).flatMap((one) => cache.of(one).list(namespace)) : [];
      const named = present.map(({ id }) => id).filter((id) => asksFor(selection, id));
      for (const id of [...reads.map(({ source }) => source), ...selection.extra, ...named]) {
        this.edits.add(`${namespace}/${id}`);
        this.garbage.add(`${namespace}/${id}`, COLLECT_AFTER);
      }
    });
  }

  private async withSource(key: string, work: (ref: SourceRef) => Promise<void> | void): Promise<void> {
    const namespace = key.slice(0, key.indexOf('/'));
    const id = key.slice(namespace.length + 1) as SourceId;
    const { kind, name } = splitSource(id);
    const resource = this.context.sources[kind];
    // A SecretProviderClass changes through its pods' mounts, which have a controller of their own.
    if (
      !resource ||
      kind === 'secretproviderclass' ||
      protectedNamespaces(this.context.systemNamespace).includes(namespace)
    )
      return this.recorder.forget(key);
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

  private async reconcile(ref: SourceRef): Promise<void> {
    const { key, namespace, id } = ref;
    const history = this.context.cache.of(HISTORIES).get(namespace, historyName(id));
    if (!history && !this.usage.isUsed(namespace, id)) return this.garbage.add(key, COLLECT_AFTER);
    // A template may be applied before its source, which is then no edit.
    const isAwaited = !history && !this.context.cache.of(ref.resource).get(namespace, ref.name);
    if (this.resting.has(key) || (isAwaited && this.usage.candidates(namespace, id).length === 0)) return;
    const isEdit = this.recorder.pendingEdits.get(key) !== undefined;
    if ((await this.recorder.record(ref)) && isEdit) this.rest(key);
  }

  /** For well under the debounce, which must not take the rest for a lull. */
  private rest(key: string): void {
    const time = Math.min(LONGEST_REST, this.context.timing.debounce / 3);
    if (time === 0) return;
    this.resting.add(key);
    setTimeout(() => {
      this.resting.delete(key);
      this.edits.add(key);
    }, time).unref();
  }

  private warnOfUnrecorded(ref: SourceRef, error: unknown): void {
    // With no answer from the API server, an Event would fare no better.
    if (error instanceof KubeError && error.code === 0) return;
    const message = `Cannot record ${ref.id}, so its edits restart nothing for now: ${messageOf(error)}. The worker keeps trying, and keeps what it has seen until then.`;
    this.recorder.warn(ref, 'NotRecorded', message);
  }

  /** Drops the pins of pods that are gone, and a history that nothing uses. */
  private async garbageCollect({ key, namespace, id }: SourceRef): Promise<void> {
    const { api, cache } = this.context;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const isUsed = this.usage.isUsed(namespace, id);
    if (!history) return isUsed ? undefined : this.recorder.forget(key);
    if (!isUsed && history.pins.length === 0) {
      await api.delete(HISTORIES, history, { preconditions: { resourceVersion: history.resourceVersion } });
      return;
    }
    const gone = new Set(pinnedPods(history).filter((uid) => !this.usage.pod(uid)));
    if (gone.size === 0) return;
    // The cache may simply not have heard of a pod yet.
    for (const { uid } of await api.list(metadataOf(PODS), namespace)) gone.delete(uid);
    // Whatever came between will show in the watch, and bring us back here.
    if (gone.size > 0)
      await api.save(HISTORIES, history, historyManifest(withoutPods(history, gone))).catch(ignore(409));
  }
}
