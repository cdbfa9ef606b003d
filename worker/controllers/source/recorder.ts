import { retryConflicts } from '../../../kube/api.js';
import { HISTORIES, PODS, type Resource } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import { isReplaceable, type Pod } from '../../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../../model/kube/reference.js';
import { unseenUndo } from '../../../model/rollback/undo.js';
import {
  baseline,
  DIGEST_FORMAT,
  historyManifest,
  historyName,
  lastEditOf,
  pinnedPods,
  type History,
} from '../../../model/source/history.js';
import { describeReplaced, withReplacement } from '../../../model/source/immutable.js';
import { recordChange, type Change, type ObservedEdit } from '../../../model/source/pinning.js';
import { changedKeys, sameContent, type Content, type Source } from '../../../model/source/source.js';
import {
  followsKeys,
  isRecorded,
  namedKeys,
  summarizeEdit,
  withKeysFollowed,
} from '../../../model/source/summarized.js';
import { writerOf } from '../../../model/source/writer.js';
import { withoutWithdrawal } from '../../../model/versions/withdrawal.js';
import { report, type ControllerContext } from '../context.js';
import { PendingEdits, type PendingEdit } from './pending-edits.js';
import type { Revisions } from './revisions.js';
import type { Usage } from './usage.js';
import type { Versions } from './versions.js';

export interface SourceRef {
  key: string;
  namespace: string;
  id: SourceId;
  name: string;
  resource: Resource<Source>;
}

/** Brings a source's ConfigHistory up to date, and pins the pods that an edit leaves behind. */
export class Recorder {
  readonly pendingEdits = new PendingEdits();
  /** By source, the histories that were deleted while in use. */
  readonly lost = new Map<string, History>();

  /** `confirmKey` throws unless the digest key is still the installation's. */
  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly revisions: Revisions,
    private readonly versions: Versions,
    private readonly confirmKey: () => Promise<void>,
  ) {}

  /** Whether the history is now up to date. */
  record(ref: SourceRef): Promise<boolean> {
    return this.pendingEdits.consume(ref.key, (seen) => retryConflicts(() => this.write(ref, seen)));
  }

  forget(key: string): void {
    this.pendingEdits.forget(key);
    this.lost.delete(key);
  }

  /** Tells of it in an Event on the source. */
  warn({ namespace, id, name, resource }: SourceRef, reason: string, message: string): void {
    const uid = this.context.cache.of(resource).get(namespace, name)?.uid;
    const kind = splitSource(id).kind === 'secret' ? 'Secret' : 'ConfigMap';
    report(this.context, { apiVersion: 'v1', kind, namespace, name, uid }, { type: 'Warning', reason, message });
  }

  isCurrent(ref: SourceRef): boolean {
    const { key, namespace, id, name, resource } = ref;
    const { cache } = this.context;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const source = cache.of(resource).get(namespace, name);
    if (!history || !this.isOurs(history) || this.pendingEdits.get(key)) return false;
    return isRecorded(history, source?.content) && this.isInForm(ref, history, source);
  }

  /** False when the watch has yet to show the latest edit, whose event will bring us back here. */
  private async write(ref: SourceRef, seen: PendingEdit | undefined): Promise<boolean> {
    const { key, namespace, id, name, resource } = ref;
    const { api, cache, digester } = this.context;
    // History, then source, then pods: each is at least as new as the one before.
    const stored = await api.get(HISTORIES, namespace, historyName(id));
    const cached = cache.of(resource).get(namespace, name);
    if (stored && !this.isOurs(stored)) return this.startOver(ref, stored, cached);
    const lost = this.lost.get(key);
    const earlier = stored ?? (lost && this.isOurs(lost) ? { ...lost, resourceVersion: undefined } : undefined);
    const known = earlier ?? baseline(namespace, id, digester.keyId, this.firstContent(ref, seen, cached));
    const history = {
      ...withReplacement(
        withKeysFollowed(known, cached?.content, () => this.namedKeys(ref)),
        cached,
        this.usage.candidates(namespace, id),
        Date.now(),
      ),
      sourceVersion: versionOf(cached),
      ...(cached && { operator: cached.operator }),
    };

    // An edit and its undo leave the same content, but not for a pod that started between them.
    const unseen = seen ? undefined : unseenUndo(history, cached);
    const wasUndone = unseen !== undefined || (seen?.wasUsed === true && sameContent(seen.before, cached?.content));
    const hasChanged = wasUndone || !isRecorded(history, cached?.content);
    if (!hasChanged && (earlier ?? cached)) return (stored && this.isInForm(ref, stored, cached)) || this.save(history);

    const raw = await api.get({ ...resource, parse: (object: unknown) => object }, namespace, name);
    const source = raw === undefined ? undefined : resource.parse(raw);
    if (!sameContent(source?.content, cached?.content)) return false;
    if (!hasChanged) return this.save(history);

    const pods = await api.list(PODS, namespace);
    const consumers = await consumersAmong(cache, pods.filter(isReplaceable), id);
    const change = summarizeEdit(history, this.changeOf(history, source, raw, seen ?? unseen), () =>
      namedKeys(id, consumers),
    );
    const next = withoutWithdrawal(recordChange(await this.versions.update(history, pods), change, consumers));
    await this.save(await this.revisions.append(history, next, source, pods), pods);
    const keys = changedKeys(history.content ?? new Map(), next.content ?? new Map()).slice(0, 20);
    this.context.log.info({ source: key, keys, stalePods: pinnedPods(next).length }, 'Recorded a change');
    if (source && next.replacedAt !== undefined && next.pins.length > 0)
      this.warn(ref, 'ImmutableSourceReplaced', describeReplaced(id));
    return true;
  }

  private changeOf(history: History, source: Source | undefined, raw: unknown, seen: ObservedEdit | undefined): Change {
    const changed = changedKeys(history.content ?? new Map(), source?.content ?? new Map());
    return {
      content: source?.content,
      writtenAt: source?.writtenAt,
      writer: source && writerOf(raw, changed, Math.max(lastEditOf(history), source.createdAt ?? 0)),
      recordedAt: Date.now(),
      sourceCreatedAt: source?.createdAt,
      unordered: source && this.context.digester.unordered(splitSource(source.id).kind, raw, new Set(changed)),
      observed: seen,
    };
  }

  /** First sight is a baseline, unless a pod is known to be older than an edit that was seen. */
  private firstContent(
    { namespace, id }: SourceRef,
    seen: PendingEdit | undefined,
    source: Source | undefined,
  ): Content | undefined {
    const predates = this.usage.candidates(namespace, id).some((pod) => pod.createdAt < (seen?.firstWrittenAt ?? 0));
    return seen?.before && (seen.wasUsed || predates) ? seen.before : source?.content;
  }

  private namedKeys({ namespace, id }: SourceRef): Set<string> {
    return namedKeys(id, this.usage.candidates(namespace, id));
  }

  private isInForm(ref: SourceRef, history: History, source: Source | undefined): boolean {
    const isAsSeen =
      history.sourceVersion === versionOf(source) && Boolean(history.immutable) === Boolean(source?.immutable);
    return isAsSeen && followsKeys(history, () => this.namedKeys(ref));
  }

  private isOurs({ format, keyId }: History): boolean {
    return format === DIGEST_FORMAT && keyId === this.context.digester.keyId;
  }

  /** Digests that cannot be compared would make every pod look stale. */
  private async startOver(ref: SourceRef, { resourceVersion, format }: History, source?: Source): Promise<boolean> {
    const { namespace, id } = ref;
    await this.confirmKey();
    const fresh = baseline(namespace, id, this.context.digester.keyId, source?.content);
    await this.save({ ...withKeysFollowed(fresh, source?.content, () => this.namedKeys(ref)), resourceVersion });
    const cause = format === DIGEST_FORMAT ? 'The digest key has changed' : 'Its history is in another format';
    const message = `${cause}, so ${id} has a new baseline. An edit not yet rolled out needs: rollkeeper restart ${id} -n ${namespace}`;
    this.warn(ref, 'NewBaseline', message);
    return true;
  }

  private async save(history: History, pods?: Pod[]): Promise<true> {
    await this.context.api.save(HISTORIES, history, historyManifest(await this.versions.update(history, pods)));
    return true;
  }
}

function versionOf(source: Source | undefined): string {
  return source?.resourceVersion ?? '';
}
