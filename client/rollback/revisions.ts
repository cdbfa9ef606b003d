import type { Api } from '../../kube/api.js';
import { hasCode } from '../../kube/errors.js';
import { HISTORIES } from '../../kube/resources.js';
import { bodiesOf, restore } from '../../kube/rollback/bodies.js';
import { historyName } from '../../model/config/history.js';
import { PlainError, UsageError } from '../../model/errors.js';
import { knownKind } from '../../model/kube/kinds.js';
import { isSourceId, splitSource, type SourceId } from '../../model/kube/reference.js';
import { diffValues, type KeyDiff } from '../../model/rollback/diff.js';
import { differingKeys } from '../../model/rollback/restore.js';
import {
  currentOf,
  lastGoodOf,
  type Revision,
  type RevisionLog,
  type Verdict,
} from '../../model/rollback/revisions.js';
import { snapshotName, type Body } from '../../model/rollback/snapshot.js';
import { command } from '../../model/status/status.js';
import { formatTime } from '../../model/text.js';
import { splitTarget } from '../target.js';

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
}

export interface Undo {
  source: SourceId;
  /** The revision that the source now has the content of. */
  revision: number;
  /** None, if it had that content already. */
  keys: string[];
}

/** The ConfigMap or Secret that a target names, if it names one. */
export function sourceIn(target: string): SourceId | undefined {
  const { kind, name } = splitTarget(target);
  const id = `${knownKind(kind) ?? ''}/${name}`;
  return isSourceId(id) && splitSource(id).kind !== 'secretproviderclass' ? id : undefined;
}

/** The revisions of one source. It needs no worker, and does everything with the caller's own rights. */
export class SourceRevisions {
  private readonly source: SourceId;

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    target: string,
  ) {
    const source = sourceIn(target);
    if (!source) throw new UsageError(`${target} has no revisions. Name a ConfigMap or Secret, such as configmap/app.`);
    this.source = source;
  }

  /** Oldest first, and none while rollback is off. */
  async list(): Promise<SourceRevision[]> {
    const log = await this.findLog();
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
        snapshot: snapshotUid && snapshotName(this.source, digest),
      };
    });
  }

  async diff({ from, to, showSecrets }: DiffOptions): Promise<SourceDiff> {
    const { source } = this;
    const log = await this.log();
    const base = this.revision(log, from);
    const [before, after] = await Promise.all([
      this.snapshot(base),
      to === undefined ? this.live(base) : this.snapshot(this.revision(log, to)),
    ]);
    const form = splitSource(source).kind !== 'secret' ? 'plain' : showSecrets ? 'secret' : 'masked';
    return { source, from: base.number, to, keys: diffValues(before, after, form) };
  }

  async undo(to: number | undefined): Promise<Undo> {
    const { source } = this;
    const revision = this.revision(await this.log(), to);
    const [live, snapshot] = await Promise.all([this.live(revision), this.snapshot(revision)]);
    const keys = differingKeys(live, snapshot);
    if (keys.length === 0) return { source, revision: revision.number, keys };
    if (live.immutable)
      throw new PlainError(`${source} is immutable, and Rollkeeper replaces no source. ${this.whereIs(revision)}`);
    const mark = `back to revision ${revision.number} by hand, at ${formatTime(Date.now())}`;
    await restore(this.api, source, { live, snapshot, keys, mark }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
      throw new PlainError(`${source} has just been edited, so nothing was undone. See: ${this.command('diff')}`);
    });
    return { source, revision: revision.number, keys };
  }

  private async findLog(): Promise<RevisionLog | undefined> {
    return (await this.api.get(HISTORIES, this.namespace, historyName(this.source)))?.revisionLog;
  }

  private async log(): Promise<RevisionLog> {
    const log = await this.findLog();
    if (log) return log;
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
