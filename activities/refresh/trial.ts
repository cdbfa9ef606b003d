/** One look at the pods of new nodes, and what follows when they fail. */
import pMap from 'p-map';
import type { Reader } from '../../kube/api.js';
import { cachedPodsOn, quarantineNode, readPodsOn } from '../../kube/refresh/nodes.js';
import { NODES, PODS } from '../../kube/resources.js';
import { groupByWorkload } from '../../kube/restart/owners.js';
import { mapInTurns } from '../../kube/turns.js';
import type { Check } from '../../model/checks/check.js';
import {
  describeTally,
  hasFailed,
  isSatisfied,
  staysInconclusive,
  withReading,
  type Tally,
} from '../../model/checks/readings.js';
import { SECOND } from '../../model/duration.js';
import { crashesOf } from '../../model/kube/container.js';
import { nameOf } from '../../model/kube/object.js';
import { isLive, isReplaceable, upSince, type Pod } from '../../model/kube/pod.js';
import { fullNames, isDaemon } from '../../model/refresh/drain.js';
import type { NodeTrial } from '../../model/refresh/plan.js';
import {
  failTrial,
  findingsOn,
  isWitness,
  movedSubject,
  movedWorkloads,
  nodesOnTrial,
  passTrial,
  type Findings,
  type Scene,
  type Subject,
} from '../../model/refresh/trial.js';
import { checksFor } from '../../model/restart/health/analysis.js';
import type { State } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import { workloadKey } from '../../model/workload/workload.js';
import { takeReading } from '../restart/read-check.js';
import type { RefreshDependencies } from './dependencies.js';
import { removePods } from './drain.js';
import { readWorkloadState } from './workloads.js';

/** `awaited` says what has yet to pass. It is absent when all is well so far, and with a failure. */
export interface Judged {
  trial: NodeTrial;
  awaited?: State;
}

/**
 * The trial passes once the old nodes are drained, and the pods are healthy and have passed their checks. A cache that
 * is behind shows no failure, so a pass is confirmed with the API server.
 */
export async function judge(
  deps: RefreshDependencies,
  before: NodeTrial,
  scene: Scene,
  reader: Reader = deps.cache,
): Promise<Judged> {
  const { cache, live } = deps;
  const moved = await readMoved(deps, reader, before);
  const onTrial = nodesOnTrial(scene, moved, before);
  const residents = reader === live ? await readPodsOn(deps.api, onTrial) : cachedPodsOn(cache, onTrial);
  const witnesses = residents.filter((pod) => isWitness(pod, before));
  const subjects = [...(await readWitnesses(deps, reader, witnesses)), ...moved];

  const { failed, awaited, awaitedSince } = findingsOn(subjects, onTrial, scene, before, Date.now());
  const trial = { ...before, awaitedSince };
  const fail = (what: Findings['failed']): Judged => ({
    trial: failTrial(trial, what, scene, { nodes: cache.of(NODES).list(), pods: cache.of(PODS).list() }, Date.now()),
  });
  if (failed.length > 0) return fail(failed);
  if (awaited.length > 0) {
    const message = `Waiting for the pods of the new nodes: ${enumerate(awaited)}.`;
    return { trial, awaited: { reason: 'AwaitingReplacements', message } };
  }
  if (trial.drainedAt === undefined) return { trial };

  const measured = (await pMap(subjects, (subject) => measure(deps, subject, trial), { concurrency: 2 })).flat();
  const broken = measured.filter(({ check, tally }) => hasFailed(check, tally));
  if (broken.length > 0) return fail(broken.map((one) => ({ pods: one.subject.pods, text: describeFailedCheck(one) })));
  const open = measured.filter(({ check, tally }) => !isSatisfied(check, tally));
  const problems = subjects.flatMap(({ state }) => checksFor(state).problems);
  const tallied = { ...trial, tallies: talliesOf(measured) };
  if (open.length + problems.length > 0) return { trial: tallied, awaited: awaitChecks(open, problems) };
  return reader === live ? { trial: passTrial(trial, moved, onTrial, scene) } : judge(deps, tallied, scene, live);
}

/**
 * Cordons the new nodes that are to blame, and has the pods that are down there start again elsewhere. Those that
 * serve stay, since there may be no room for them. It returns all that came during the trial and were still there.
 */
export async function quarantine(deps: RefreshDependencies, trial: NodeTrial): Promise<Pod[]> {
  const nodes = (trial.blamed?.nodes ?? []).map((name) => ({ namespace: '', name }));
  for (const { name } of nodes) await quarantineNode(deps.api, name);
  const pods = cachedPodsOn(deps.cache, nodes).filter((pod) => isLive(pod) && isReplaceable(pod) && !isDaemon(pod));
  const since = Math.min(...movedWorkloads(trial).map((moved) => moved.since)) - SECOND;
  const arrived = pods.filter(({ createdAt }) => createdAt > since);
  const isDown = ({ readySince, containers }: Pod): boolean => readySince === undefined || containers.some(crashesOf);
  await removePods(deps, { yolo: false }, arrived.filter(isDown));
  return arrived;
}

async function readMoved(deps: RefreshDependencies, reader: Reader, trial: NodeTrial): Promise<Subject[]> {
  const subjects = await mapInTurns(movedWorkloads(trial), async (moved) => {
    const state = await readWorkloadState(deps, reader, moved.workload, moved.size);
    return state ? [movedSubject(state, moved, trial)] : [];
  });
  return subjects.flat();
}

async function readWitnesses(deps: RefreshDependencies, reader: Reader, witnesses: Pod[]): Promise<Subject[]> {
  const subjects = await pMap(await groupByWorkload(deps.cache, witnesses), async ({ workload, pods }) => {
    const state = await readWorkloadState(deps, reader, workload);
    const uids = new Set(pods.map(({ uid }) => uid));
    return state ? [{ state, pods: state.live.filter(({ uid }) => uids.has(uid)), missing: 0 }] : [];
  });
  return subjects.flat();
}

interface Measured {
  subject: Subject;
  check: Check;
  tally?: Tally;
}

/** Reads those of a workload's checks that are due. The first reading comes one interval after its pods came up. */
async function measure(deps: RefreshDependencies, subject: Subject, { tallies }: NodeTrial): Promise<Measured[]> {
  const { state, pods } = subject;
  const upAt = Math.max(...pods.map(upSince));
  const measured: Measured[] = [];
  for (const check of pods.length > 0 ? checksFor(state).checks : []) {
    const tally = tallies[workloadKey(state.workload)]?.find((one) => one.check === check.id);
    const isDue = !isSatisfied(check, tally) && Date.now() >= (tally?.last.at ?? upAt) + check.interval;
    // Kubernetes rounds its times down.
    const reading = isDue && (await takeReading(deps, state, check, { pods, age: Date.now() - upAt - SECOND }));
    measured.push({ subject, check, tally: reading ? withReading(check, tally, reading) : tally });
  }
  return measured;
}

function talliesOf(measured: readonly Measured[]): NodeTrial['tallies'] {
  const tallies: NodeTrial['tallies'] = {};
  for (const { subject, tally } of measured)
    if (tally) (tallies[workloadKey(subject.state.workload)] ??= []).push(tally);
  return tallies;
}

function describeFailedCheck({ subject, check, tally }: Measured): string {
  return `${fullNames(subject.pods)} (the check ${describeTally(check, tally)})`;
}

function awaitChecks(open: readonly Measured[], problems: string[]): State {
  if (problems.length > 0) return { reason: 'InvalidAnnotation', message: enumerate([...new Set(problems)], 3, ' ') };
  const stuck = open.filter(({ check, tally }) => staysInconclusive(check, tally));
  const findings = (stuck.length > 0 ? stuck : open).map(
    ({ subject, check, tally }) => `on ${nameOf(subject.state.workload)}, ${describeTally(check, tally)}`,
  );
  const message = `Checking the pods of the new nodes: ${enumerate(findings, 3, '; ')}.`;
  return stuck.length > 0
    ? {
        reason: 'CheckInconclusive',
        message: `${message} It goes on when there are readings, or the check is removed.`,
      }
    : { reason: 'Checking', message };
}
