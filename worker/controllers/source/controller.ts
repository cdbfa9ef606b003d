import { isEqual } from 'es-toolkit';
import { retryConflicts } from '../../../kube/api.js';
import { hasCode, ignore } from '../../../kube/errors.js';
import { CONFIGS, HISTORIES, metadataOf, MOUNT_STATUSES, NAMESPACES, PODS, RECORDS } from '../../../kube/resources.js';
import { saveHistory } from '../../../kube/restart/store.js';
import { SECOND } from '../../../model/duration.js';
import { messageOf } from '../../../model/errors.js';
import { isLive, isReplaceable } from '../../../model/kube/pod.js';
import { isSourceId, splitSource, type SourceId } from '../../../model/kube/reference.js';
import { mergePolicy, protectedNamespaces } from '../../../model/policy/policy.js';
import { asksFor } from '../../../model/policy/selection.js';
import { stageOf } from '../../../model/policy/stages.js';
import { isVersionedNamespace } from '../../../model/policy/versioning.js';
import { isForChange } from '../../../model/restart/record/pending-request.js';
import { historyName, pinnedPods, withoutPods, type History } from '../../../model/source/history.js';
import { sameContent } from '../../../model/source/source.js';
import { isBeingDeleted, workQueue, type ControllerContext } from '../context.js';
import { WorkQueue } from '../queue.js';
import { takeChangeRequests } from './change-requests.js';
import { mayHaveReread, withRestartedPods } from './container-restarts.js';
import { Recorder, type SourceRef } from './recorder.js';
import { Revisions } from './revisions.js';
import { Rotations } from './rotation.js';
import { Snapshots } from './snapshots.js';
import { Usage } from './usage.js';
import { Versions } from './versions.js';

/** Tidying is in no hurry, and one write then does for many pods. */
const TIDY_AFTER = 5 * SECOND;
/** One write does for all the changes to a source's metadata within this time. */
const NOTE_VERSION_AFTER = SECOND;
/** The pods and the records of one change are written in bursts. */
const GATHER = 200;
/** After an edit is recorded, the next waits this long at most, so that one write does for a stream of them. */
const LONGEST_REST = SECOND;

/**
 * The one reconciler of a source. It keeps a ConfigHistory beside each that is in use, and tries until that is so,
 * which is also how one that is lost comes back.
 */
export class SourceController {
  private readonly queue: WorkQueue;
  private readonly recorder: Recorder;
  private readonly rotations: Rotations;
  private readonly versions: Versions;
  private readonly snapshots?: Snapshots;
  /** By source, when its next edit may be recorded, and when what is spent is to be dropped. */
  private readonly restsUntil = new Map<string, number>();
  private readonly tidyAt = new Map<string, number>();

  /** `confirmKey` throws unless the digest key is still the installation's. */
  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    confirmKey: () => Promise<void>,
  ) {
    this.queue = workQueue(
      context,
      'sources',
      8,
      (key) => this.reconcile(key),
      (key, error) => this.warnOfUnrecorded(key, error),
    );
    const add = (key: string, delay?: number): void => this.queue.add(key, delay);
    const revisions = new Revisions(context, usage);
    this.versions = new Versions(context, usage, revisions);
    this.recorder = new Recorder(context, usage, revisions, this.versions, confirmKey);
    this.rotations = new Rotations(context, usage, confirmKey, add);
    if (!context.flags.dryRun) this.snapshots = new Snapshots(context, usage, revisions, this.versions, add);
    this.listen();
  }

  /** Every source in use has its history, and every edit seen is recorded, but for those that cannot be. */
  get isCaughtUp(): boolean {
    // Revisions are judged on a poll, so on a busy worker the queue itself may never be empty.
    return this.queue.busy.every((key) => {
      const ref = sourceRef(this.context, key);
      return !ref || this.recorder.isCurrent(ref);
    });
  }

  private async reconcile(key: string): Promise<void> {
    const { namespace, id } = splitKey(key);
    const isTidyDue = this.isDue(this.tidyAt, key) && this.tidyAt.delete(key);
    try {
      await this.keepHistory(key, isTidyDue);
    } catch (error) {
      if (isTidyDue) this.tidyLater(key);
      throw error;
    } finally {
      if (!this.context.flags.dryRun) await takeChangeRequests(this.context, namespace, id);
    }
  }

  /** It makes one write to the history. The watch brings us back for the next, and after whatever came between. */
  private async keepHistory(key: string, isTidyDue: boolean): Promise<void> {
    const { context, recorder, snapshots, usage, versions } = this;
    const ref = sourceRef(context, key);
    if (!ref) return recorder.forget(key);
    const { namespace, id } = ref;
    if (splitSource(id).kind === 'secretproviderclass') return retryConflicts(() => this.rotations.record(ref));

    const history = context.cache.of(HISTORIES).get(namespace, historyName(id));
    if (isTidyDue && !usage.isUsed(namespace, id) && !history?.pins.length) {
      if (history)
        await context.api.delete(HISTORIES, history, { preconditions: { resourceVersion: history.resourceVersion } });
      else if (usage.isInDoubt(namespace)) this.tidyLater(key);
      else recorder.forget(key);
    } else if (await this.record(ref, history)) {
      this.tidyLater(key);
    } else if (history) {
      const repinned = await withRestartedPods(context, usage, ref, history);
      const tidied = isTidyDue ? await this.withoutGonePods(repinned) : repinned;
      const undone = tidied === history ? await versions.undo(history) : tidied;
      const judged = undone === history && snapshots ? await snapshots.withRevisions(ref, history) : undone;
      const next = await versions.update(judged);
      if (next !== history) await saveHistory(context.api, next).catch(ignore(409));
    }
    await snapshots?.deleteSpent(ref);
  }

  /** Whether there was something to record. */
  private async record(ref: SourceRef, history: History | undefined): Promise<boolean> {
    const { key, namespace, id, name, resource } = ref;
    if (!history && !this.usage.isUsed(namespace, id)) {
      this.tidyLater(key);
      return false;
    }
    // A template may be applied before its source, which is then no edit.
    const isAwaited = !history && !this.context.cache.of(resource).get(namespace, name);
    if (isAwaited && this.usage.candidates(namespace, id).length === 0) return false;
    if (!this.isDue(this.restsUntil, key)) return false;
    this.restsUntil.delete(key);
    if (this.recorder.isCurrent(ref)) return false;

    const isEdit = this.recorder.pendingEdits.get(key) !== undefined;
    // For well under the debounce, which must not take the rest for a lull.
    const rest = Math.min(LONGEST_REST, this.context.timing.debounce / 3);
    if ((await this.recorder.record(ref)) && isEdit) this.restsUntil.set(key, Date.now() + rest);
    return true;
  }

  private async withoutGonePods(history: History): Promise<History> {
    const gone = new Set(pinnedPods(history).filter((uid) => !this.usage.pod(uid)));
    if (gone.size === 0) return history;
    // The cache may simply not have heard of a pod yet.
    for (const { uid } of await this.context.api.list(metadataOf(PODS), history.namespace)) gone.delete(uid);
    return gone.size > 0 ? withoutPods(history, gone) : history;
  }

  /** If its time has yet to come, the source is reconciled again then. */
  private isDue(times: ReadonlyMap<string, number>, key: string): boolean {
    const left = (times.get(key) ?? 0) - Date.now();
    if (left > 0) this.queue.add(key, left);
    return left <= 0;
  }

  private tidyLater(key: string): void {
    if (this.tidyAt.has(key)) return;
    this.tidyAt.set(key, Date.now() + TIDY_AFTER);
    this.queue.add(key, TIDY_AFTER);
  }

  private warnOfUnrecorded(key: string, error: unknown): void {
    const ref = sourceRef(this.context, key);
    // With no answer from the API server, an Event would fare no better.
    if (!ref || ref.id.startsWith('secretproviderclass/') || hasCode(error, 0) || this.recorder.isCurrent(ref)) return;
    const message = `Cannot record ${ref.id}, so its edits restart nothing for now: ${messageOf(error)}. The worker keeps trying, and keeps what it has seen until then.`;
    this.recorder.warn(ref, 'NotRecorded', message);
  }

  private listen(): void {
    const { queue, recorder, usage } = this;
    const { cache, sources } = this.context;
    const historyOf = (namespace: string, id: SourceId): History | undefined =>
      cache.of(HISTORIES).get(namespace, historyName(id));
    for (const resource of Object.values(sources)) {
      cache.of(resource).subscribe(({ namespace, id }, { before, after }) => {
        const key = `${namespace}/${id}`;
        const isEdit = !sameContent(before?.content, after?.content);
        const readers = isEdit ? usage.candidates(namespace, id) : [];
        if (isEdit && (before ?? readers.length > 0)) recorder.pendingEdits.note(key, before, after, readers);
        const isNews =
          isEdit || before?.operator !== after?.operator || !isEqual(before?.annotations, after?.annotations);
        // Until the history has its version, `wait` and `undo` take our own verdict for an edit.
        const isVerdict = after?.report?.health !== undefined && !isEqual(before?.report, after.report);
        if (isEdit && isInFirstStage(this.context, namespace)) queue.addFirst(key);
        else queue.add(key, isNews || isVerdict ? 0 : NOTE_VERSION_AFTER);
      });
    }
    cache.of(PODS).observe((pod, { before, after }) => {
      const isNew = after !== undefined && before?.uid !== after.uid && isReplaceable(pod);
      for (const { source } of pod.reads) {
        const [key, history] = [`${pod.namespace}/${source}`, historyOf(pod.namespace, source)];
        if (before && (!after || !isLive(after))) this.tidyLater(key);
        if (after && mayHaveReread(history, before, after)) queue.add(key);
        else if (isNew) queue.add(key, history ? GATHER : 0);
        else if (history?.versions && before?.readySince !== after?.readySince) queue.add(key, GATHER);
      }
    });
    cache.of(HISTORIES).observe((history, { after }) => {
      const key = `${history.namespace}/${history.source}`;
      if (!after && usage.isUsed(history.namespace, history.source)) recorder.lost.set(key, history);
      else recorder.lost.delete(key);
      this.tidyLater(key);
      queue.add(key);
      const namespace = cache.of(NAMESPACES).get('', history.namespace);
      const partners = namespace && isVersionedNamespace(namespace) ? cache.of(HISTORIES).list(history.namespace) : [];
      for (const { source, versions } of partners)
        if (versions?.withdrawal?.together.includes(history.source)) queue.add(`${history.namespace}/${source}`);
    });
    cache.of(RECORDS).observe(({ namespace, status, pendingRequests = [] }) => {
      for (const { change } of pendingRequests.filter(isForChange)) queue.add(`${namespace}/${change}`);
      for (const source of status?.sources?.filter(isSourceId) ?? [])
        if (historyOf(namespace, source)?.revisionLog) queue.add(`${namespace}/${source}`, GATHER);
    });
    const addAll = (namespace = ''): void => {
      for (const history of cache.of(HISTORIES).list(namespace)) queue.add(`${history.namespace}/${history.source}`);
    };
    cache.of(CONFIGS).subscribe(() => addAll());
    cache.of(NAMESPACES).subscribe(({ name }) => addAll(name));
    if (cache.has(MOUNT_STATUSES))
      cache.of(MOUNT_STATUSES).observe(({ namespace, source }) => queue.add(`${namespace}/${source}`));
    usage.observe(({ namespace, settings: { selection }, reads }) => {
      const present =
        selection.named.length > 0 ? Object.values(sources).flatMap((one) => cache.of(one).list(namespace)) : [];
      const named = present.map(({ id }) => id).filter((id) => asksFor(selection, id));
      for (const id of [...reads.map(({ source }) => source), ...selection.extra, ...named]) {
        this.tidyLater(`${namespace}/${id}`);
        queue.add(`${namespace}/${id}`);
      }
    });
  }
}

/** Hundreds of later namespaces may have been written before it, and all of them wait for it. */
function isInFirstStage({ cache, systemNamespace }: ControllerContext, namespace: string): boolean {
  const { stages } = mergePolicy(cache.of(CONFIGS).list(), systemNamespace);
  return stageOf(stages, cache.of(NAMESPACES).get('', namespace)?.labels)?.index === 0;
}

function splitKey(key: string): { namespace: string; id: SourceId } {
  const slash = key.indexOf('/');
  return { namespace: key.slice(0, slash), id: key.slice(slash + 1) as SourceId };
}

/** Nothing for a source that is to have no history. */
function sourceRef(context: ControllerContext, key: string): SourceRef | undefined {
  const { namespace, id } = splitKey(key);
  const { kind, name } = splitSource(id);
  const resource = context.sources[kind];
  const isLeftAlone =
    protectedNamespaces(context.systemNamespace).includes(namespace) || isBeingDeleted(context, namespace);
  return resource && !isLeftAlone ? { key, namespace, id, name, resource } : undefined;
}
