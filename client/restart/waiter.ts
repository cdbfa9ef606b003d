import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { KubeError } from '../../kube/errors.js';
import { observe, readSource } from '../../kube/restart/observation.js';
import { formatDuration, MINUTE } from '../../model/duration.js';
import { isSettlingOn, isUntouchedBy, judgeWorkload, type Assessment } from '../../model/inspect/assessment.js';
import { whyUnrecorded } from '../../model/inspect/backlog.js';
import { excuseBystanders, isDownRegardless, withCause } from '../../model/inspect/consumers.js';
import {
  describeSuccess,
  failIfNowhereRunning,
  summarize,
  worstOfEach,
  type Finding,
} from '../../model/inspect/findings.js';
import type { SourceId } from '../../model/kube/reference.js';
import { followedSources } from '../../model/restart/classify.js';
import type { ObservedSource } from '../../model/restart/observation.js';
import { rolloutState } from '../../model/restart/state.js';
import type { RolloutState } from '../../model/restart/step.js';
import { describeCauses } from '../../model/status/cause.js';
import { workloadKey, type WorkloadRef } from '../../model/workload/workload.js';
import { UndoWatch } from '../rollback/undo-watch.js';
import { targetOf, type Subject } from '../target.js';
import { consumersOf, readingOnce, whyOutOfSight, type ClientReaders } from './readers.js';
import type { Release } from './release.js';

export interface WaitOptions {
  /** In milliseconds. The default is 15 minutes. */
  timeout?: number;
  /** Go by what the cluster runs, even where manifests set something else, or a source's content is withdrawn. */
  allowDrift?: boolean;
  /** Hears what is being waited for, whenever that changes. */
  onProgress?: (message: string) => void;
}

export interface WaitResult {
  outcome: 'current' | 'failed' | 'timeout';
  /** Names the cause of a failure or a timeout. */
  message: string;
  workloads: Finding[];
}

interface Deploy {
  release?: Release;
  /** It passes even if every consumer of an edit has opted out. Helm would otherwise roll such an edit back. */
  allowsOptOut?: boolean;
}

/** How a wait follows the staged changes of its source. */
export interface Stages {
  isSkipped(namespace: string): boolean;
  /** Returns when it is worth asking every namespace again. */
  rest(deadline: number): Promise<void>;
}

export const DEFAULT_WAIT = 15 * MINUTE;
const POLL = 500;
const GONE: Assessment = { outcome: 'failed', message: 'It does not exist.' };

type SourceTarget = Extract<Subject, { source: SourceId }>;

/** Waits until the config that the cluster holds is running and healthy. It writes nothing, and needs no Temporal. */
export class Waiter {
  /** By workload: the revisions that were waited for, and the rollouts that had ended before. */
  private readonly seen = new Map<string, { revisions: Set<string>; earlier: Set<string> }>();
  private readonly undos: UndoWatch;

  /** With a `deploy`, the targets are what it wrote. The workloads outside it count only as far as its sources touch them. */
  constructor(
    private readonly readers: ClientReaders,
    private readonly targets: Subject[],
    private readonly options: WaitOptions,
    private readonly deploy?: Deploy,
  ) {
    this.undos = new UndoWatch(deploy?.release, options.allowDrift);
  }

  async wait(stages?: Stages): Promise<WaitResult> {
    const { timeout = DEFAULT_WAIT, onProgress } = this.options;
    const deadline = Date.now() + timeout;
    for (let shown = ''; ;) {
      const began = Date.now();
      const workloads = await this.look(stages).catch(asOutage);
      const pending = workloads.filter(({ outcome }) => outcome === 'pending');
      const failed = workloads.filter(({ outcome }) => outcome === 'failed');
      if (failed.length > 0) return { outcome: 'failed', message: summarize(this.placed(failed)), workloads };
      if (pending.length === 0) {
        const lines = [
          ...describeSuccess(this.placed(workloads)),
          ...this.undos.notes,
          ...(this.deploy?.release?.warnings ?? []),
        ];
        return { outcome: 'current', message: lines.join('\n'), workloads };
      }
      if (Date.now() >= deadline) {
        const message = `Timed out after ${formatDuration(timeout)}. ${summarize(this.placed(pending))}`;
        return { outcome: 'timeout', message, workloads };
      }
      if (shown !== summarize(this.placed(pending))) onProgress?.((shown = summarize(this.placed(pending))));
      // A large namespace is asked less often.
      await sleep(Math.min(Math.max(POLL, 3 * (Date.now() - began)), deadline - Date.now()));
      await stages?.rest(deadline);
    }
  }

  /** For messages, with their namespaces where there are several. */
  private placed(findings: Finding[]): Finding[] {
    const isSpread = this.targets.some(({ namespace }) => namespace !== this.targets[0]?.namespace);
    const placed = (one: Finding): Finding =>
      one.namespace ? { ...one, target: `${one.target} in ${one.namespace}` } : one;
    return isSpread ? findings.map(placed) : findings;
  }

  private async look(stages: Stages | undefined): Promise<Finding[]> {
    const targets = this.targets.filter(({ namespace }) => !stages?.isSkipped(namespace));
    const readers = readingOnce(this.readers);
    const unwatched = targets.flatMap((one) => {
      const message = whyOutOfSight(readers, one.namespace);
      return message ? [findingOf(one, { outcome: 'failed', message })] : [];
    });
    if (unwatched.length > 0) return unwatched;
    // Histories before pods: a pin is dropped once its pod has gone.
    const sources = targets.filter((one) => 'source' in one);
    const astray = (await pMap(sources, (one) => this.lookAtSource(readers, one), { concurrency: 8 })).flat();
    // What the pods make of other content than was asked for is beside the point.
    if (astray.some(({ outcome }) => outcome !== 'current')) return astray;
    const findings = await pMap(
      targets,
      (one) => ('source' in one ? this.lookAtConsumers(readers, one) : this.lookAtWorkload(readers, one)),
      { concurrency: 4 },
    );
    // Across stages, one namespace may have opted out as a whole.
    return worstOfEach(
      (stages ?? this.deploy?.allowsOptOut) ? findings.flat() : findings.flatMap(failIfNowhereRunning),
    );
  }

  /** Finds something only if the source does not hold what is waited for. */
  private async lookAtSource(readers: ClientReaders, target: SourceTarget): Promise<Finding[]> {
    const { release } = this.deploy ?? {};
    const observed = await readSource(readers, target.namespace, target.source);
    const { source, history } = observed;
    if (!source && !history) return [findingOf(target, release?.judgeAbsent(target) ?? GONE)];
    const drift = source === 'unreadable' ? undefined : release?.judgeSource(target, source?.content);
    const assessment = (await this.undos.judge(readers, observed)) ?? drift;
    return assessment ? [findingOf(target, assessment)] : [];
  }

  private async lookAtConsumers(readers: ClientReaders, target: SourceTarget): Promise<Finding[]> {
    const { namespace, source: id } = target;
    const source = await readSource(readers, namespace, id);
    const refs = await consumersOf(readers, namespace, id);
    const states = (await pMap(refs, (ref) => readState(readers, ref), { concurrency: 8 })).filter(
      (one) => one !== undefined,
    );
    const judged = await pMap(states, async (state) => ({ state, assessment: await this.judge(state, id) }), {
      concurrency: 8,
    });
    const unrecorded = whyUnrecorded(source);
    if (unrecorded) return [findingOf(target, { outcome: 'pending', message: unrecorded.message })];

    return excuseBystanders(source, judged, (state) => this.isBystander(state, source)).map(({ state, assessment }) =>
      findingOf(state.workload, assessment),
    );
  }

  private isBystander(state: RolloutState, source: ObservedSource): boolean {
    if (this.deploy?.release?.has(state.workload)) return false;
    return (
      isDownRegardless(state, source.id) ||
      (this.deploy !== undefined && isUntouchedBy(state, source) && !isSettlingOn(state, source))
    );
  }

  private async lookAtWorkload(readers: ClientReaders, ref: WorkloadRef): Promise<Finding[]> {
    const state = await readState(readers, ref);
    if (!state) return [findingOf(ref, this.deploy?.release?.judgeAbsent(ref) ?? GONE)];
    const undone = await pMap(followedSources(state), (one) => this.undos.judge(readers, one));
    const assessment = await this.judge(state);
    return [findingOf(ref, undone.find(Boolean) ?? assessment)];
  }

  private async judge(state: RolloutState, source?: SourceId): Promise<Assessment> {
    const assessment = judgeWorkload(state, source);
    const drift = await this.deploy?.release?.judgeWorkload(state.workload);
    return this.missedHalt(state, assessment) ?? drift ?? withCause(assessment, state);
  }

  /** Between two looks, a rollout can halt and its edit be undone. The pods are then healthy, and the edit has not landed. */
  private missedHalt(state: RolloutState, { outcome }: Assessment): Assessment | undefined {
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

async function readState(readers: ClientReaders, ref: WorkloadRef): Promise<RolloutState | undefined> {
  const observed = await observe(readers, ref);
  return observed && rolloutState(observed, { now: Date.now(), timing: readers.timing });
}

function findingOf(subject: Subject, assessment: Assessment): Finding {
  return { target: targetOf(subject), namespace: subject.namespace, ...assessment };
}

/** A pipeline sits out a restart of the API server. */
function asOutage(error: unknown): Finding[] {
  if (!(error instanceof KubeError && error.isTransient)) throw error;
  return [{ target: 'The cluster', namespace: '', outcome: 'pending', message: `${error.message}.` }];
}
