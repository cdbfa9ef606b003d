import { KubeError } from '../../../kube/errors.js';
import { HISTORIES, metadataOf, NAMESPACES, PODS } from '../../../kube/resources.js';
import { readPolicy } from '../../../kube/restart/observation.js';
import { cachedSnapshot, servedDigest } from '../../../kube/rollback/archive.js';
import { bodiesOf, withoutValues } from '../../../kube/rollback/bodies.js';
import { ensureSnapshot } from '../../../kube/rollback/snapshots.js';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { isFinished, type Pod } from '../../../model/kube/pod.js';
import { isSourceId, splitSource } from '../../../model/kube/reference.js';
import { digestInName, isSnapshotName } from '../../../model/kube/snapshots.js';
import type { Policy } from '../../../model/policy/policy.js';
import { rollbackMode } from '../../../model/policy/rollback-mode.js';
import { readRollback, type RollbackMode } from '../../../model/policy/rollback.js';
import { describeReturn } from '../../../model/restart/gates/known-bad.js';
import { sealedLog, withLog } from '../../../model/rollback/seal.js';
import { SNAPSHOT_OF } from '../../../model/rollback/snapshot.js';
import { historyName, type History } from '../../../model/source/history.js';
import { amend, currentOf, type RevisionLog } from '../../../model/source/revisions.js';
import type { Source } from '../../../model/source/source.js';
import { isRecorded } from '../../../model/source/summarized.js';
import { KEPT_FOR } from '../../../model/source/versions.js';
import { report, type ControllerContext } from '../context.js';
import type { SourceRef } from './recorder.js';
import type { Revisions } from './revisions.js';
import type { Usage } from './usage.js';
import type { Versions } from './versions.js';

/** Only time tells that pods have stayed up. Judging reads the cache alone. */
const JUDGE_AGAIN = { recent: 2 * SECOND, old: 30 * SECOND };
const RECENT = 15 * MINUTE;

/** Copies each revision of the sources that have rollback switched on, judges it, and deletes the copies that are spent. */
export class Snapshots {
  /** The names of the snapshots of each source. */
  private readonly snapshots = new Map<string, Set<string>>();
  private readonly spentSince = new WeakMap<Source, number>();
  private readonly told = new WeakMap<Source, Set<string>>();

  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly revisions: Revisions,
    private readonly versions: Versions,
    private readonly lookAgain: (key: string, delay?: number) => void,
  ) {
    for (const resource of Object.values(context.sources))
      context.cache.of(resource).observe((source, { after }) => this.onSource(source, after !== undefined));
  }

  private onSource({ namespace, id, name, annotations }: Source, exists: boolean): void {
    const of = annotations[SNAPSHOT_OF] ?? '';
    if (!isSnapshotName(name) || !isSourceId(of) || splitSource(of).kind !== splitSource(id).kind) return;
    const key = `${namespace}/${of}`;
    const names = this.snapshots.get(key) ?? new Set();
    if (exists) names.add(name);
    else names.delete(name);
    if (names.size > 0) this.snapshots.set(key, names);
    else this.snapshots.delete(key);
    this.lookAgain(key);
  }

  /** The history with its current revision judged and copied, or the same history if that is nothing new. */
  async withRevisions(ref: SourceRef, history: History): Promise<History> {
    const { cache, digester } = this.context;
    const policy = await readPolicy({ ...this.context, reader: cache });
    const source = cache.of(ref.resource).get(ref.namespace, ref.name);
    // The part of a policy that cannot be read may be what switches rollback on.
    if (policy.problems.length > 0 || history.source !== ref.id || !source || !isRecorded(history, source.content))
      return history;
    const mode = (await this.versions.isOn(history)) ? 'Auto' : this.modeOf(policy, history, source);
    if (mode === 'Off') return history.revisionLog ? withLog(digester, history, undefined) : history;
    const next = withLog(digester, history, await this.judgeAndCopy(ref, history, source, mode));
    return next.revisionLog?.seal === sealedLog(digester, history)?.seal ? history : next;
  }

  /** A refusal is told of, and tried again in a while. */
  private noteRefusal({ key, namespace, id, name, resource }: SourceRef, error: unknown): undefined {
    if (!(error instanceof KubeError) || error.isTransient || [404, 409].includes(error.code)) throw error;
    const source = this.context.cache.of(resource).get(namespace, name);
    const advice = error.message.includes(' cannot ') ? " Set the chart's rollback.enabled." : '';
    if (source) this.warn(source, 'SnapshotFailed', `Cannot keep snapshots of ${id}: ${error.message}.${advice}`);
    this.lookAgain(key, MINUTE);
  }

  private modeOf(policy: Policy, { revisionLog }: History, source: Source): RollbackMode {
    const { cache, flags } = this.context;
    const { namespace, id, annotations } = source;
    if (policy.excludeNamespaces.includes(namespace) || isSnapshotName(source.name)) return 'Off';
    const inherited = cache.of(NAMESPACES).get('', namespace)?.annotations;
    const mode = rollbackMode(policy, inherited, annotations, revisionLog !== undefined);
    if (splitSource(id).kind !== 'secret' || flags.snapshotSecrets) return mode;
    if ((readRollback(annotations).mode ?? 'Off') !== 'Off')
      this.warn(source, 'SnapshotFailed', `${id} asks for rollback, which for a Secret needs --snapshot-secrets.`);
    return 'Off';
  }

  private async judgeAndCopy(
    ref: SourceRef,
    history: History,
    source: Source,
    mode: RollbackMode,
  ): Promise<RevisionLog> {
    const { digester } = this.context;

    const stored = sealedLog(digester, history);
    const isCurrent = stored && currentOf(stored).digest === servedDigest(this.context, history, source);
    const judged = await this.revisions.judge(history, isCurrent ? stored : this.revisions.begin(history, source));
    // A revision that cannot be copied is judged all the same.
    const log = await this.copy(history, judged).catch((error: unknown) => this.noteRefusal(ref, error));
    if (!log) return judged;
    const { verdict, at, note } = currentOf(log);
    if (verdict === 'Good') return log;
    this.lookAgain(ref.key, JUDGE_AGAIN[Date.now() - at < RECENT ? 'recent' : 'old']);
    if (verdict === 'KnownBad') this.warn(source, 'KnownBad', describeReturn(history, log), `${at}`);
    // That the undo waits for a snapshot is not worth telling: it is being made.
    const isFinal = verdict !== 'Undone' && !log.undoDue && cachedSnapshot(this.context, history, currentOf(log));
    if (mode === 'Auto' && note && isFinal) this.warn(source, 'NotUndone', note, `${at}`);
    return log;
  }

  /** Copies the current revision unless that has been done, and notes the UID of each snapshot. */
  private async copy(history: History, log: RevisionLog): Promise<RevisionLog> {
    const { api } = this.context;
    const current = currentOf(log);
    const cached = cachedSnapshot(this.context, history, current);
    const isVersioned = await this.versions.isOn(history);
    const isDue = !cached || (isVersioned && cached.isOwned);
    const owner =
      isDue && !isVersioned ? await api.get(metadataOf(HISTORIES), history.namespace, history.name) : undefined;
    const made =
      isDue && (owner ?? isVersioned) ? await ensureSnapshot(this.context, history, current.digest, owner) : undefined;
    return amend(log, (revision) => {
      const found = revision.digest === current.digest ? made : undefined;
      return { snapshotUid: found ?? cachedSnapshot(this.context, history, revision)?.uid ?? revision.snapshotUid };
    });
  }

  /** It goes by what the objects say of themselves, so no history can name something else for deletion. */
  async deleteSpent(ref: SourceRef): Promise<void> {
    const { key, namespace, id, resource } = ref;
    const { api, cache } = this.context;
    const all = [...(this.snapshots.get(key) ?? [])].flatMap((name) => cache.of(resource).get(namespace, name) ?? []);
    if (all.length === 0) return;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const spent = this.spentAmong(all, ref, history, this.usage.candidates(namespace, id));
    for (const snapshot of all) if (!spent.includes(snapshot)) this.spentSince.delete(snapshot);
    const due = spent.filter((snapshot) => snapshot.isOwned || this.hasRested(key, snapshot));
    if (due.length === 0) return;
    const stored = await api.get(HISTORIES, namespace, historyName(id));
    const pods = due.every(({ isOwned }) => isOwned) ? [] : await api.list(PODS, namespace);
    for (const snapshot of this.spentAmong(due, ref, stored, pods))
      await api
        .delete(resource, snapshot, { preconditions: { uid: snapshot.uid, resourceVersion: snapshot.resourceVersion } })
        .catch(withoutValues)
        .catch((error: unknown) => this.noteRefusal(ref, error));
  }

  private spentAmong(snapshots: Source[], ref: SourceRef, history: History | undefined, pods: Pod[]): Source[] {
    const { namespace, id } = ref;
    const { revisionLog, versions } = history ?? {};
    const wanted = new Set([
      ...[...(revisionLog?.revisions ?? []), ...(versions?.bindings ?? [])].map(({ digest }) => digest),
      ...pods.filter((pod) => !isFinished(pod)).map((pod) => pod.snapshots?.get(id)),
      versions?.withdrawal?.served.digest,
    ]);
    return snapshots.filter(
      (snapshot) =>
        snapshot.annotations[SNAPSHOT_OF] === id &&
        !wanted.has(digestInName(snapshot.name)) &&
        !this.usage.isUsed(namespace, snapshot.id),
    );
  }

  /** A webhook may have given it to a pod that is yet to be stored. */
  private hasRested(key: string, snapshot: Source): boolean {
    const since = this.spentSince.get(snapshot) ?? Date.now();
    this.spentSince.set(snapshot, since);
    const left = since + KEPT_FOR - Date.now();
    if (left > 0) this.lookAgain(key, left);
    return left <= 0;
  }

  /** Once for each version of the source, however often it is judged. */
  private warn(source: Source, reason: string, message: string, id = ''): void {
    const told = this.told.get(source) ?? new Set();
    if (told.has(message)) return;
    this.told.set(source, told.add(message));
    const { apiVersion, kind } = bodiesOf(source.id);
    report(this.context, { ...source, apiVersion, kind }, { type: 'Warning', reason, message, id });
  }
}
