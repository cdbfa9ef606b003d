import type { Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { HISTORIES, PODS } from '../../kube/resources.js';
import { bodiesOf, restore, withoutValues } from '../../kube/rollback/bodies.js';
import { messageOf, PlainError, UsageError } from '../../model/errors.js';
import { knownKind } from '../../model/kube/kinds.js';
import { nameOf } from '../../model/kube/object.js';
import { isLive } from '../../model/kube/pod.js';
import { isSourceId, splitSource, type SourceId } from '../../model/kube/reference.js';
import { snapshotName } from '../../model/kube/snapshots.js';
import { diffValues, type KeyDiff } from '../../model/rollback/diff.js';
import { differingKeys } from '../../model/rollback/restore.js';
import { rescueManifest, type Body } from '../../model/rollback/snapshot.js';
import { releaseBehind, takenBack, type TakenBack } from '../../model/rollback/undo.js';
import { historyName, type History } from '../../model/source/history.js';
import { currentOf, lastGoodOf, type Revision, type RevisionLog, type Verdict } from '../../model/source/revisions.js';
import { hasEdit, type StagedChange } from '../../model/source/staged-change.js';
import { command } from '../../model/status/status.js';
import { formatTime } from '../../model/text.js';
import { revisionOf, revisionOfPod } from '../../model/versions/versions.js';
import type { Connections } from '../connections.js';
import { splitTarget } from '../target.js';
import { serveRevision } from './withdrawal.js';

export interface SourceRevision {
  revision: number;
  time: string;
  writer?: string;
  /** The first few of the keys that it changed. */
  keys: string[];
  /** `Unproven` was replaced before it had passed or failed. */
  verdict: Verdict | 'Unproven';
  note?: string;
  current: boolean;
  lastGood: boolean;
  /** The source holds it, and pods are given the current revision in its place. */
  withdrawn?: boolean;
  /** The name of its snapshot, if one was made. */
  snapshot?: string;
}

export interface DiffOptions {
  /** The default is the last good revision. */
  from?: number;
  /** The default is what the source holds now. */
  to?: number;
  showSecrets?: boolean;
}

export interface SourceDiff {
  source: SourceId;
  from: number;
  to?: number;
  keys: KeyDiff[];
  /** With versioned config, the revision that each pod has. One that reads the source itself has none. */
  pods?: { name: string; revision?: number }[];
}

export interface Undo extends TakenBack {
  source: SourceId;
  /** The revision that the source now has the content of. */
  revision: number;
  /** None, if it had that content already. */
  keys: string[];
  /** The copy of what the source held, if no revision had that. */
  copy?: string;
  /** The Helm release that wrote what was undone, and still holds it. */
  release?: string;
  /** The source was not written to, and its pods are given that revision. */
  versioned?: boolean;
}

/** The ConfigMap or Secret that a target names, if it names one. */
export function sourceIn(target: string): SourceId | undefined {
  const { kind, name } = splitTarget(target);
  const id = `${knownKind(kind) ?? ''}/${name}`;
  return isSourceId(id) && splitSource(id).kind !== 'secretproviderclass' ? id : undefined;
}

/** Content that came back has two numbers, and versioned pods show the first. */
function numberOf(history: History, { number, digest }: Revision, asked: number | undefined): number {
  return asked ?? (history.versions && revisionOf(history, digest)) ?? number;
}

/** The revisions of one source. It does everything with the caller's own rights. */
export class SourceRevisions {
  private readonly api: Api;
  private readonly source: SourceId;

  constructor(
    private readonly to: Connections,
    target: string,
    private readonly namespace = to.namespace,
  ) {
    this.api = to.api;
    const source = sourceIn(target);
    if (!source) throw new UsageError(`${target} has no revisions. Name a ConfigMap or Secret, such as configmap/app.`);
    this.source = source;
  }

  /** Oldest first, and none while rollback is off. */
  async list(): Promise<SourceRevision[]> {
    const { revisionLog: log, versions } = (await this.findHistory()) ?? {};
    return (log?.revisions ?? []).map((revision) => {
      const { number, at, writer, keys, verdict, note, digest, snapshotUid } = revision;
      const current = revision === (log && currentOf(log));
      return {
        revision: number,
        time: formatTime(at),
        writer,
        keys,
        verdict: verdict === 'Pending' && !current ? 'Unproven' : verdict,
        note,
        current,
        lastGood: revision === (log && lastGoodOf(log)),
        withdrawn: number === versions?.withdrawal?.revision || undefined,
        snapshot: snapshotUid && snapshotName(this.source, digest),
      };
    });
  }

  async diff({ from, to, showSecrets }: DiffOptions): Promise<SourceDiff> {
    const { source } = this;
    const history = await this.history();
    const log = history.revisionLog;
    const base = this.revision(log, from);
    const [before, after] = await Promise.all([
      this.snapshot(base),
      to === undefined ? this.live(base) : this.snapshot(this.revision(log, to)),
    ]);
    const form = splitSource(source).kind !== 'secret' ? 'plain' : showSecrets ? 'secret' : 'masked';
    return {
      source,
      from: numberOf(history, base, from),
      to,
      keys: diffValues(before, after, form),
      pods: await this.podsOf(history),
    };
  }

  private async podsOf(history: History): Promise<SourceDiff['pods']> {
    if (!history.versions) return undefined;
    const pods = (await this.api.list(PODS, this.namespace)).filter(isLive);
    return pods
      .filter(({ reads }) => reads.some(({ source }) => source === this.source))
      .map((pod) => ({ name: pod.name, revision: revisionOfPod(history, pod) }));
  }

  async undo(to: number | undefined): Promise<Undo> {
    return this.restore(await this.history(), to);
  }

  /** Takes one edit back, and no other. Where it has passed, it is itself the last good revision. */
  async undoEdit(change: StagedChange): Promise<Undo> {
    const history = await this.history();
    const { revisions } = history.revisionLog;
    const { digest } = currentOf(history.revisionLog);
    const good = revisions.findLast((one) => one.verdict === 'Good' && one.digest !== digest);
    if (!good || !hasEdit(history, change)) throw this.notByEditAlone();
    return this.restore(
      history,
      good.number,
      change.keys.map(({ key }) => key),
    );
  }

  private notByEditAlone(): PlainError {
    return new PlainError(
      `No good revision differs from ${this.source} by this edit alone. Choose one for undo --to from: ${this.command('history')}`,
    );
  }

  private async restore(
    history: History & { revisionLog: RevisionLog },
    to: number | undefined,
    only?: string[],
  ): Promise<Undo> {
    const { source } = this;
    const { revisionLog: log, versions } = history;
    const revision = this.revision(log, to);
    const [held, snapshot] = await Promise.all([this.live(revision), this.snapshot(revision)]);
    if ((versions?.isOn === true || only) && held.metadata.resourceVersion !== history.sourceVersion)
      throw new PlainError(
        `No worker has yet recorded the last write to ${source}, so nothing was undone. Try again, or correct it yourself.`,
      );
    const live = versions?.isOn && versions.withdrawal ? await this.snapshot(currentOf(log)) : held;
    const keys = differingKeys(live, snapshot);
    if (only && keys.some((key) => !only.includes(key))) throw this.notByEditAlone();
    const isInSource = (key: string): boolean => Object.hasOwn(live.data, key) || Object.hasOwn(live.binaryData, key);
    const release = keys.length > 0 ? releaseBehind(currentOf(log), held.metadata.annotations) : undefined;
    const undo = {
      source,
      revision: numberOf(history, revision, to),
      release,
      ...takenBack(log, revision, keys, isInSource),
    };
    if (versions?.isOn) {
      if (keys.length > 0) await serveRevision(this.to, history, revision);
      return { ...undo, versioned: true };
    }
    if (keys.length === 0) return undo;
    if (live.immutable)
      throw new PlainError(`${source} is immutable, and Rollkeeper replaces no source. ${this.whereIs(revision)}`);
    const copy = (await this.isKept(live, log)) ? undefined : await this.copy(live);
    const mark = `back to revision ${revision.number} by hand, at ${formatTime(Date.now())}`;
    await restore(this.api, source, { live, snapshot, keys, mark }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
      throw new PlainError(`${source} has just been edited, so nothing was undone. See: ${this.command('diff')}`);
    });
    return { ...undo, copy };
  }

  /** The worker may be down, may have yet to see the last edit, or may have been refused its snapshot. */
  private async isKept(live: Body, log: RevisionLog): Promise<boolean> {
    const snapshot = await this.api.get(
      bodiesOf(this.source),
      this.namespace,
      snapshotName(this.source, currentOf(log).digest),
    );
    return snapshot !== undefined && differingKeys(live, snapshot).length === 0;
  }

  private async copy(live: Body): Promise<string> {
    const at = bodiesOf(this.source);
    try {
      const { metadata } = at.parse(
        await this.api.create(at, this.namespace, rescueManifest(live, at.kind)).catch(withoutValues),
      );
      return nameOf({ kind: at.kind, name: metadata.name });
    } catch (error) {
      throw new PlainError(
        `Nothing was undone. No snapshot has what ${this.source} holds now, and it cannot be copied: ${messageOf(error)}. ` +
          `Lift that, or edit it yourself by what this shows: ${this.command('diff')}`,
      );
    }
  }

  private findHistory(): Promise<History | undefined> {
    return this.api.get(HISTORIES, this.namespace, historyName(this.source));
  }

  private async history(): Promise<History & { revisionLog: RevisionLog }> {
    const history = await this.findHistory();
    if (history?.revisionLog) return { ...history, revisionLog: history.revisionLog };
    const { kind, name } = splitSource(this.source);
    if (!(await this.api.get(bodiesOf(this.source), this.namespace, name)))
      throw new PlainError(`There is no ${this.source} in namespace ${this.namespace}.`);
    const optIn = kind === 'secret' ? ' For a Secret, the worker also needs --snapshot-secrets.' : '';
    throw new PlainError(
      `No revisions of ${this.source} are kept in namespace ${this.namespace}. That takes a workload that reads it, ` +
        `and rollback set to Manual or Auto, in an AutoApplyConfig or with autoapply.io/rollback.${optIn}`,
    );
  }

  /** With no number, the last good one. */
  private revision(log: RevisionLog, number: number | undefined): Revision {
    const found = number === undefined ? lastGoodOf(log) : log.revisions.find((one) => one.number === number);
    if (found) return found;
    const lacking = number === undefined ? 'no good revision with a snapshot' : `no revision ${number}`;
    throw new PlainError(`${this.source} has ${lacking}. See those that it has with: ${this.command('history')}`);
  }

  /** A snapshot is immutable, so the one with the UID that the worker noted holds what the worker copied. */
  private async snapshot({ number, digest, snapshotUid }: Revision): Promise<Body> {
    const name = snapshotName(this.source, digest);
    const snapshot = await this.api.get(bodiesOf(this.source), this.namespace, name);
    if (!snapshot) throw new PlainError(`Revision ${number} of ${this.source} has no snapshot.`);
    if (snapshot.metadata.uid !== snapshotUid)
      throw new PlainError(
        `${name} is not the snapshot that Rollkeeper made of revision ${number}, so it is not used.`,
      );
    return snapshot;
  }

  private async live(revision: Revision): Promise<Body> {
    const live = await this.api.get(bodiesOf(this.source), this.namespace, splitSource(this.source).name);
    if (live) return live;
    throw new PlainError(`${this.source} has been deleted, and must be made again. ${this.whereIs(revision)}`);
  }

  private whereIs({ number, digest }: Revision): string {
    const { kind } = splitSource(this.source);
    return `The values of revision ${number} are in ${kind}/${snapshotName(this.source, digest)}.`;
  }

  private command(verb: string): string {
    return command(verb, this.source, this.namespace);
  }
}
