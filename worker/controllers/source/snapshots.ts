import { ignore, KubeError } from '../../../kube/errors.js';
import { CONFIGS, HISTORIES, metadataOf, NAMESPACES, RECORDS, type Resource } from '../../../kube/resources.js';
import { readPolicy } from '../../../kube/restart/observation.js';
import { saveHistory } from '../../../kube/restart/store.js';
import { cachedSnapshot } from '../../../kube/rollback/archive.js';
import { bodiesOf, withoutValues } from '../../../kube/rollback/bodies.js';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { isSnapshotName, isSourceId, splitSource, type SourceId } from '../../../model/kube/reference.js';
import type { Policy } from '../../../model/policy/policy.js';
import { rollbackMode, type RollbackMode } from '../../../model/policy/rollback.js';
import { describeReturn } from '../../../model/restart/gates/known-bad.js';
import { digestOfContent, digestOfValues, sealedLog, withLog } from '../../../model/rollback/seal.js';
import { SNAPSHOT_OF, snapshotManifest, snapshotName } from '../../../model/rollback/snapshot.js';
import { historyName, type History } from '../../../model/source/history.js';
import { amend, currentOf, type RevisionLog } from '../../../model/source/revisions.js';
import type { Source } from '../../../model/source/source.js';
import { isRecorded } from '../../../model/source/summarized.js';
import { report, workQueue, type ControllerContext } from '../context.js';
import type { WorkQueue } from '../queue.js';
import type { Revisions } from './revisions.js';
import type { Usage } from './usage.js';

/** The records of one change are written in bursts. */
const GATHER = 200;
/** Only time tells that pods have stayed up. Judging reads the cache alone. */
const JUDGE_AGAIN = { recent: 2 * SECOND, old: 30 * SECOND };
const RECENT = 15 * MINUTE;

/** Copies each revision of the sources that have rollback switched on, judges it, and deletes the copies that are spent. */
export class SnapshotController {
  private readonly queue: WorkQueue;
  /** The names of the snapshots of each source. */
  private readonly snapshots = new Map<string, Set<string>>();
  private readonly told = new WeakMap<Source, Set<string>>();

  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly revisions: Revisions,
  ) {
    // Few at a time, since each holds a body in memory.
    this.queue = workQueue(context, 'snapshots', 4, (key) => this.reconcile(key));
    const { cache, sources } = context;
    const addAll = (namespace = ''): void => {
      for (const history of cache.of(HISTORIES).list(namespace)) this.add(history.namespace, history.source);
    };
    cache.of(HISTORIES).observe(({ namespace, source }) => this.add(namespace, source));
    cache.of(CONFIGS).subscribe(() => addAll());
    cache.of(NAMESPACES).subscribe(({ name }) => addAll(name));
    cache.of(RECORDS).subscribe(({ namespace, status }) => {
      for (const source of status?.sources ?? []) this.add(namespace, source, GATHER);
    });
    for (const resource of Object.values(sources))
      cache.of(resource).observe((source, { after }) => this.onSource(source, after !== undefined));
  }

  private add(namespace: string, source: string, delay = 0): void {
    this.queue.add(`${namespace}/${source}`, delay);
  }

  private onSource({ namespace, id, name, annotations }: Source, exists: boolean): void {
    const of = annotations[SNAPSHOT_OF] ?? '';
    if (!isSnapshotName(name) || !isSourceId(of) || splitSource(of).kind !== splitSource(id).kind) {
      if (this.context.cache.of(HISTORIES).get(namespace, historyName(id))) this.add(namespace, id);
      return;
    }
    const key = `${namespace}/${of}`;
    const names = this.snapshots.get(key) ?? new Set();
    if (exists) names.add(name);
    else names.delete(name);
    if (names.size > 0) this.snapshots.set(key, names);
    else this.snapshots.delete(key);
    this.queue.add(key);
  }

  private async reconcile(key: string): Promise<void> {
    const { cache, sources } = this.context;
    const namespace = key.slice(0, key.indexOf('/'));
    const id = key.slice(namespace.length + 1) as SourceId;
    const { kind, name } = splitSource(id);
    const resource = sources[kind];
    const policy = await readPolicy({ ...this.context, reader: cache });
    // The part of a policy that cannot be read may be what switches rollback on.
    if (!resource || kind === 'secretproviderclass' || policy.problems.length > 0) return;
    const history = cache.of(HISTORIES).get(namespace, historyName(id));
    const source = cache.of(resource).get(namespace, name);
    try {
      // An edit that has yet to be recorded brings us back here.
      const isCurrent = history?.source === id && source && isRecorded(history, source.content);
      const kept = isCurrent ? this.keep(history, source, this.modeOf(policy, history, source)) : Promise.resolve();
      // A spent snapshot may be what fills the quota.
      await kept.finally(() => this.garbageCollect(resource, namespace, id));
    } catch (error) {
      if (!(error instanceof KubeError) || error.isTransient || [404, 409].includes(error.code)) throw error;
      const advice = error.message.includes(' cannot ') ? " Set the chart's rollback.enabled." : '';
      if (source) this.warn(source, 'SnapshotFailed', `Cannot keep snapshots of ${id}: ${error.message}.${advice}`);
      this.queue.add(key, MINUTE);
    }
  }

  private modeOf(policy: Policy, { revisionLog }: History, source: Source): RollbackMode {
    const { cache, flags } = this.context;
    const { namespace, id, annotations } = source;
    if (policy.excludeNamespaces.includes(namespace) || isSnapshotName(source.name)) return 'Off';
    const inherited = cache.of(NAMESPACES).get('', namespace)?.annotations;
    const mode = rollbackMode(policy.rollback, inherited, annotations, revisionLog !== undefined);
    if (splitSource(id).kind !== 'secret' || flags.snapshotSecrets) return mode;
    if (rollbackMode('Off', {}, annotations) !== 'Off')
      this.warn(source, 'SnapshotFailed', `${id} asks for rollback, which for a Secret needs --snapshot-secrets.`);
    return 'Off';
  }

  private async keep(history: History, source: Source, mode: RollbackMode): Promise<void> {
    const { digester } = this.context;
    if (mode === 'Off') return this.save(history, undefined);
    const stored = sealedLog(digester, history);
    const isCurrent = stored && currentOf(stored).digest === digestOfContent(digester, history, source.content);
    const judged = await this.revisions.judge(history, isCurrent ? stored : this.revisions.begin(history, source));
    // A revision that cannot be copied is judged all the same.
    const log = await this.copy(history, judged).catch(async (error: unknown) => {
      await this.save(history, judged);
      throw error;
    });
    await this.save(history, log);
    const { verdict, at, note } = currentOf(log);
    if (verdict === 'Good') return;
    this.add(history.namespace, history.source, JUDGE_AGAIN[Date.now() - at < RECENT ? 'recent' : 'old']);
    if (verdict === 'KnownBad') this.warn(source, 'KnownBad', describeReturn(history, log), `${at}`);
    // That the undo waits for a snapshot is not worth telling: it is being made.
    const isFinal = verdict !== 'Undone' && !log.undoDue && cachedSnapshot(this.context, history, currentOf(log));
    if (mode === 'Auto' && note && isFinal) this.warn(source, 'NotUndone', note, `${at}`);
  }

  /** Copies the current revision unless that has been done, and notes the UID of each snapshot. */
  private async copy(history: History, log: RevisionLog): Promise<RevisionLog> {
    const current = currentOf(log);
    const made = cachedSnapshot(this.context, history, current)
      ? undefined
      : await this.create(history, current.digest);
    return amend(log, (revision) => {
      const found = revision.digest === current.digest ? made : undefined;
      return { snapshotUid: found ?? cachedSnapshot(this.context, history, revision)?.uid ?? revision.snapshotUid };
    });
  }

  /** Returns the snapshot's UID, or nothing if the source has moved on. */
  private async create(history: History, digest: string): Promise<string | undefined> {
    const { api, digester } = this.context;
    const { namespace, source } = history;
    const at = bodiesOf(source);
    const [body, owner] = await Promise.all([
      api.get(at, namespace, splitSource(source).name),
      api.get(metadataOf(HISTORIES), namespace, history.name),
    ]);
    if (!body || !owner || digestOfValues(digester, history, body) !== digest) return undefined;
    const name = snapshotName(source, digest);
    // The cache may be behind, and a quota is charged even for a create that finds its name taken.
    const snapshot =
      (await api.get(at, namespace, name)) ??
      at.parse(await api.create(at, namespace, snapshotManifest(source, digest, body, owner)).catch(withoutValues));
    if (!(snapshot.immutable && digestOfValues(digester, history, snapshot) === digest))
      throw new KubeError(422, `another ${at.kind} has the name ${name}, and must be deleted first`);
    return snapshot.metadata.uid;
  }

  private async save(history: History, log: RevisionLog | undefined): Promise<void> {
    const next = withLog(this.context.digester, history, log);
    const isSame = log
      ? next.revisionLog?.seal === sealedLog(this.context.digester, history)?.seal
      : !history.revisionLog;
    // Whatever came between will show in the watch, and bring us back here.
    if (!isSame) await saveHistory(this.context.api, next).catch(ignore(404, 409));
  }

  /** It goes by what the objects say of themselves, so no history can name something else for deletion. */
  private async garbageCollect(resource: Resource<Source>, namespace: string, id: SourceId): Promise<void> {
    const { api, cache } = this.context;
    const spentBy = (history: History | undefined): Source[] => {
      const wanted = history?.revisionLog?.revisions.map(({ digest }) => snapshotName(id, digest)) ?? [];
      return [...(this.snapshots.get(`${namespace}/${id}`) ?? [])]
        .filter((name) => !wanted.includes(name))
        .flatMap((name) => cache.of(resource).get(namespace, name) ?? [])
        .filter((snapshot) => snapshot.annotations[SNAPSHOT_OF] === id && !this.usage.isUsed(namespace, snapshot.id));
    };
    if (spentBy(cache.of(HISTORIES).get(namespace, historyName(id))).length === 0) return;
    for (const snapshot of spentBy(await api.get(HISTORIES, namespace, historyName(id))))
      await api.delete(resource, snapshot, { preconditions: { uid: snapshot.uid } }).catch(withoutValues);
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
