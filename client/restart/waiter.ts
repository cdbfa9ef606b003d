import { setTimeout as sleep } from 'node:timers/promises';
import { sortBy, uniqBy } from 'es-toolkit';
import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import { readSnapshot, readSource } from '../../kube/restart/snapshot.js';
import { changedKeys, type Source } from '../../model/config/source.js';
import { formatDuration, MINUTE } from '../../model/duration.js';
import { nameOf } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import { workloadKey, type WorkloadRef } from '../../model/kube/workload.js';
import type { SourceSnapshot } from '../../model/restart/classify.js';
import { followedSources, judgeWorkload, whyUnrecorded, type Verdict } from '../../model/restart/convergence.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import { describeCauses } from '../../model/status/cause.js';
import { count, enumerate } from '../../model/text.js';
import { UndoWatch } from '../rollback/undo-watch.js';
import type { Subject } from '../target.js';
import { consumersOf, readingOnce, whyOutOfSight, type ClientReaders } from './readers.js';

export interface WaitOptions {
  /** In milliseconds. The default is 15 minutes. */
  timeout?: number;
  /** Hears what is being waited for, whenever that changes. */
  onProgress?: (message: string) => void;
}

export interface Finding extends Verdict {
  target: string;
  namespace: string;
}

export interface WaitResult {
  outcome: 'current' | 'failed' | 'timeout';
  /** Names the cause of a failure or a timeout. */
  message: string;
  workloads: Finding[];
}

export const DEFAULT_WAIT = 15 * MINUTE;
const POLL = 500;
const WORST_FIRST: Verdict['outcome'][] = ['failed', 'pending', 'current'];

/** Waits until the config that the cluster holds is running and healthy. It writes nothing, and needs no Temporal. */
export class Waiter {
  /** By workload: the revisions that were waited for, and the rollouts that had ended before. */
  private readonly seen = new Map<string, { revisions: Set<string>; earlier: Set<string> }>();
  private readonly undos: UndoWatch;
  /** By source: where the cluster differs from the caller's manifest. */
  private readonly drift = new Map<string, string[]>();

  constructor(
    private readonly readers: ClientReaders,
    private readonly targets: Subject[],
    private readonly declared: readonly Source[] = [],
  ) {
    this.undos = new UndoWatch(declared);
  }

  async wait({ timeout = DEFAULT_WAIT, onProgress }: WaitOptions): Promise<WaitResult> {
    const deadline = Date.now() + timeout;
    for (let shown = ''; ;) {
      const began = Date.now();
      const workloads = await this.look().catch(asOutage);
      const failed = workloads.filter(({ outcome }) => outcome === 'failed');
      const pending = workloads.filter(({ outcome }) => outcome === 'pending');
      if (failed.length > 0) return { outcome: 'failed', message: summarize(failed), workloads };
      if (pending.length === 0) {
        const lines = [describeSuccess(workloads), ...this.undos.notes, ...[...this.drift.values()].flat()];
        return { outcome: 'current', message: lines.join('\n'), workloads };
      }
      if (Date.now() >= deadline) {
        const message = `Timed out after ${formatDuration(timeout)}. ${summarize(pending)}`;
        return { outcome: 'timeout', message, workloads };
      }
      if (shown !== summarize(pending)) onProgress?.((shown = summarize(pending)));
      // A large namespace is asked less often.
      await sleep(Math.min(Math.max(POLL, 3 * (Date.now() - began)), deadline - Date.now()));
    }
  }

  private async look(): Promise<Finding[]> {
    const readers = readingOnce(this.readers);
    const unwatched = this.targets.flatMap((one): Finding | [] => {
      const message = whyOutOfSight(readers, one.namespace);
      const target = 'source' in one ? one.source : nameOf(one);
      return message ? { target, namespace: one.namespace, outcome: 'failed', message } : [];
    });
    if (unwatched.length > 0) return unwatched;
    // Histories before pods: a pin is dropped once its pod has gone.
    await Promise.all(
      this.targets.flatMap((one) => ('source' in one ? readSource(readers, one.namespace, one.source) : [])),
    );
    const findings = await pMap(
      this.targets,
      (one) => ('source' in one ? this.lookAtSource(readers, one) : this.lookAt(readers, one)),
      { concurrency: 4 },
    );
    return worstOfEach(findings.flat());
  }

  private async lookAtSource(
    readers: ClientReaders,
    { namespace, source: id }: { namespace: string; source: SourceId },
  ): Promise<Finding[]> {
    const source = await readSource(readers, namespace, id);
    const about = { target: id, namespace };
    if (!source.source && !source.history) return [{ ...about, outcome: 'failed', message: 'It does not exist.' }];
    const undone = this.undos.judge(source);
    if (undone) return [{ ...about, ...undone }];
    const wanted = this.declared.findLast((one) => one.namespace === namespace && one.id === id);
    this.drift.set(`${namespace}/${id}`, describeDrift(wanted, source));
    const consumers = await consumersOf(readers, namespace, id);
    const findings = await pMap(consumers, (ref) => this.lookAt(readers, ref, id), { concurrency: 8 });
    const unrecorded = whyUnrecorded(source);
    return unrecorded ? [{ ...about, outcome: 'pending', message: unrecorded.message }] : findings.flat();
  }

  private async lookAt(readers: ClientReaders, ref: WorkloadRef, source?: SourceId): Promise<Finding[]> {
    const about = { target: nameOf(ref), namespace: ref.namespace };
    const snapshot = await readSnapshot(readers, ref);
    if (!snapshot) return source ? [] : [{ ...about, outcome: 'failed', message: 'It does not exist.' }];
    const state = rolloutState(snapshot, { now: Date.now(), timing: readers.timing });
    const verdict = judgeWorkload(state, source);
    const [undone] = source ? [] : followedSources(state).flatMap((one) => this.undos.judge(one) ?? []);
    return [{ ...about, ...(undone ?? this.missedHalt(state, verdict) ?? withCause(verdict, state)) }];
  }

  /** Between two looks, a rollout can halt and its edit be undone. The pods are then healthy, and the edit has not landed. */
  private missedHalt(state: RolloutState, { outcome }: Verdict): Verdict | undefined {
    const { workload, stored, revision } = state;
    const past = new Map(stored.history?.map((rollout) => [`${rollout.endedAt} ${rollout.revision}`, rollout]));
    const seen = this.seen.get(workloadKey(workload)) ?? { revisions: new Set(), earlier: new Set(past.keys()) };
    this.seen.set(workloadKey(workload), seen);
    const isRecorded = state.sources.every((source) => !whyUnrecorded(source));
    if (isRecorded && outcome === 'pending') seen.revisions.add(revision);
    const [, halted] =
      [...past].find(([key, one]) => one.halt && !seen.earlier.has(key) && seen.revisions.has(one.revision)) ?? [];
    if (!halted) return undefined;
    const message = `${describeCauses(halted.causes)} ${halted.phase} (${halted.reason}). ${halted.message}`;
    return { outcome: 'failed', message: message.trim() };
  }
}

/** A workload is reached through each source that it reads, and by its own name. */
function worstOfEach(findings: Finding[]): Finding[] {
  const ranked = sortBy(findings, [({ outcome }) => WORST_FIRST.indexOf(outcome), ({ skipped }) => Number(!!skipped)]);
  return uniqBy(ranked, ({ namespace, target }) => `${namespace}/${target}`);
}

/** The cluster's content is what counts, but an apply that went elsewhere should not pass without a word. */
function describeDrift(wanted: Source | undefined, { id, source }: SourceSnapshot): string[] {
  if (!wanted || !source || source === 'unreadable') return [];
  const keys = changedKeys(wanted.content, source.content).filter((key) => wanted.content.has(key));
  return keys.length > 0 ? [`warning: the cluster's ${id} differs from its manifest in ${enumerate(keys)}.`] : [];
}

function withCause({ outcome, message }: Verdict, { stored: { status }, revision }: RolloutState): Verdict {
  const causes = outcome === 'failed' && status?.revision === revision ? status.causes : [];
  return { outcome, message: `${describeCauses(causes)} ${message}`.trim() };
}

/** A pipeline sits out a restart of the API server. */
function asOutage(error: unknown): Finding[] {
  if (!(error instanceof KubeError && error.isTransient)) throw error;
  return [{ target: 'The cluster', namespace: '', outcome: 'pending', message: `${error.message}.` }];
}

function summarize(findings: Finding[]): string {
  // Those that merely echo the canary's trouble come after it.
  const echoes = ({ message }: Finding): number => Number(/\((CanaryFailed|AwaitingCanary|Queued)\)/.test(message));
  const [first] = findings.toSorted((a, b) => echoes(a) - echoes(b));
  const others = findings.length - 1;
  return `${first?.target ?? ''}${others > 0 ? ` (and ${others} more)` : ''}: ${first?.message ?? ''}`;
}

function describeSuccess(findings: Finding[]): string {
  const followers = findings.filter(({ skipped }) => !skipped).length;
  return followers === 0
    ? 'Nothing needs restarting.'
    : `The config is running and healthy in ${count(followers, 'workload')}.`;
}
