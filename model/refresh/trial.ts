/** New nodes are judged by their pods: those of their DaemonSets, and those that moved. */
import { groupBy } from '../collections.js';
import { formatDuration, SECOND } from '../duration.js';
import type { Node } from '../kube/node.js';
import { nameOf } from '../kube/object.js';
import { describePod, isLive, isScheduled, type Pod } from '../kube/pod.js';
import { podHealth, works } from '../restart/health/pod-health.js';
import { healthTimeout, type RolloutState } from '../restart/step.js';
import { count, enumerate } from '../text.js';
import { refOf, workloadKey, type WorkloadRef } from '../workload/workload.js';
import { isDaemon } from './drain.js';
import type { Moved, NodeTrial } from './plan.js';

/** A Node can be Ready a moment before its DaemonSet pods exist. */
const DAEMONS_APPEAR = 3 * SECOND;

/** A node on the new image. */
export interface NewNode extends Node {
  /** It is judged even if no moved pod runs on it. */
  isReplacement: boolean;
}

/** What a provider knows of its nodes. */
export interface Scene {
  nodes: NewNode[];
  /** How long a moved pod may wait for a node, where that is launched only for it. */
  launchTimeout?: number;
  /** What the provider knows of new machines that are no Ready Nodes. */
  absentees?: string;
}

/** The pods of one workload that are being judged. */
export interface Subject {
  state: RolloutState;
  pods: Pod[];
  /** How many of those that moved have no successor. */
  missing: number;
}

/** `pods` are those of the old nodes. */
export function openTrial(pods: readonly Pod[]): NodeTrial {
  const daemons = groupBy(pods.filter(isDaemon), (pod) => daemonSetsOf([pod]).map(workloadKey).join());
  const down = [...daemons].filter(([, own]) => own.every(({ readySince }) => readySince === undefined));
  return { moved: {}, tallies: {}, passed: [], excused: down.map(([key]) => key) };
}

export function isOpen({ moved }: NodeTrial): boolean {
  return Object.keys(moved).length > 0;
}

/** Takes in the drains that are under way. `isDrained` says that none of their pods is left to move. */
export function withDrains(trial: NodeTrial, moved: NodeTrial['moved'], isDrained: boolean, now: number): NodeTrial {
  const unjudged = Object.entries(moved).filter(([node]) => !trial.passed.includes(node));
  const next = { ...trial, moved: { ...trial.moved, ...Object.fromEntries(unjudged) } };
  return { ...next, drainedAt: isDrained && isOpen(next) ? (trial.drainedAt ?? now) : undefined };
}

/** One entry for each workload, however many nodes it left. */
export function movedWorkloads({ moved }: NodeTrial): Moved[] {
  const byWorkload = groupBy(Object.values(moved).flat(), ({ workload }) => workloadKey(workload));
  return [...byWorkload.values()].map((parts) =>
    parts.reduce((sum, { pods, since }) => ({ ...sum, pods: sum.pods + pods, since: Math.min(sum.since, since) })),
  );
}

export function movedSubject(state: RolloutState, { pods: left, since }: Moved, trial: NodeTrial): Subject {
  // A cache may still show the pods that left. Kubernetes rounds its times down.
  const elsewhere = state.live.filter(({ node = '' }) => !Object.hasOwn(trial.moved, node));
  const pods = elsewhere.filter(({ createdAt }) => createdAt > since - SECOND);
  // One that tolerates the cordon comes back to its node, and tells nothing.
  const returned = state.live.filter((pod) => !elsewhere.includes(pod) && pod.createdAt > since - SECOND).length;
  const lacking = (state.workload.desired ?? Infinity) - elsewhere.length;
  return { state, pods, missing: Math.max(0, Math.min(left - pods.length, lacking) - returned) };
}

export function nodesOnTrial({ nodes }: Scene, moved: readonly Subject[], { passed }: NodeTrial): NewNode[] {
  const hosts = new Set(moved.flatMap(({ pods }) => pods.map(({ node }) => node)));
  return nodes.filter(({ name, isReplacement }) => (isReplacement || hosts.has(name)) && !passed.includes(name));
}

export function daemonSetsOf(pods: readonly Pod[]): WorkloadRef[] {
  const refs = pods.flatMap((pod) => (pod.owner && isDaemon(pod) ? refOf(pod.owner, pod.namespace) : []));
  return [...new Map(refs.map((ref) => [workloadKey(ref), ref])).values()];
}

export function isOn(nodes: readonly Node[], { node }: Pod): boolean {
  return nodes.some(({ name }) => name === node);
}

/** What has failed, and what has yet to pass. */
export interface Findings {
  failed: { pods: Pod[]; text: string }[];
  awaited: string[];
}

export function findingsOn(
  subjects: Subject[],
  onTrial: Node[],
  scene: Scene,
  trial: NodeTrial,
  now: number,
): Findings {
  const findings: Findings = { failed: [], awaited: [] };
  for (const { state, pods, missing } of subjects) {
    const isLate = (pod: Pod): boolean => now >= deadlineOf(pod, state, scene, trial);
    for (const pod of pods) {
      const health = podHealth({ ...state.standard, isLate }, pod);
      const text = `${pod.namespace}/${describePod(pod)}`;
      if (health.fault === 'CrashLoop' || (!works(health) && isLate(pod))) findings.failed.push({ pods: [pod], text });
      else if (health.is !== 'Healthy') findings.awaited.push(text);
    }
    if (missing === 0) continue;
    const text = `${count(missing, 'pod')} of ${nameOf(state.workload)} in ${state.workload.namespace}`;
    const timeout = healthTimeout(state);
    if (now < (trial.drainedAt ?? now) + timeout) findings.awaited.push(`${text} (not yet created)`);
    else findings.failed.push({ pods: [], text: `${text} (not created within ${formatDuration(timeout)})` });
  }
  for (const { name, createdAt } of onTrial)
    if (now < createdAt + DAEMONS_APPEAR) findings.awaited.push(`the DaemonSet pods of ${name}`);
  return findings;
}

/** The time that a pod has waited for its node to come up is not held against it. */
function deadlineOf(pod: Pod, state: RolloutState, { nodes, launchTimeout }: Scene, trial: NodeTrial): number {
  if (!isScheduled(pod) && launchTimeout !== undefined) return pod.createdAt + launchTimeout;
  const node = nodes.find(({ name }) => name === pod.node);
  return Math.max(pod.createdAt, node?.createdAt ?? 0, trial.drainedAt ?? 0) + healthTimeout(state);
}

export function passTrial(trial: NodeTrial, moved: readonly Subject[], onTrial: Node[], scene: Scene): NodeTrial {
  const stillThere = trial.passed.filter((name) => scene.nodes.some((node) => node.name === name));
  return {
    moved: {},
    tallies: {},
    excused: trial.excused,
    passed: [...stillThere, ...Object.keys(trial.moved), ...onTrial.map(({ name }) => name)],
    isProven: trial.isProven === true || moved.some(({ pods }) => pods.some((pod) => isOn(scene.nodes, pod))),
  };
}

/** `cluster` has all Nodes and pods. */
export function failTrial(
  trial: NodeTrial,
  failed: Findings['failed'],
  scene: Scene,
  cluster: { nodes: readonly Node[]; pods: readonly Pod[] },
  now: number,
): NodeTrial {
  const pods = failed.flatMap((one) => one.pods);
  const guilty = scene.nodes.filter((node) => pods.some((pod) => isOn([node], pod)));
  const isEmpty = (node: Node): boolean =>
    !cluster.pods.some((pod) => isLive(pod) && !isDaemon(pod) && isOn([node], pod));
  // The other replacements have the same image, and an empty one costs nothing to close.
  const unused = scene.nodes.filter((node) => node.isReplacement && !guilty.includes(node) && isEmpty(node));
  const suspects = (guilty.length > 0 ? [...guilty, ...unused] : []).map(({ name }) => name);
  const hasOthers = cluster.nodes.some(({ name, ready }) => ready && !suspects.includes(name));
  const nodes = hasOthers ? suspects : [];

  const places = groupBy(failed, (one) => placeOf(one.pods, scene));
  const sentences = [...places].map(
    ([place, all]) => `Pods failed${place}: ${enumerate(all.map(({ text }) => text))}.`,
  );
  const failure = [
    enumerate(sentences, 3, ' '),
    guilty.length === 0 && scene.absentees,
    nodes.length > 0 && `Cordoned ${enumerate(nodes)}.`,
    suspects.length > nodes.length && 'No node is cordoned, since the cluster has no others.',
  ];
  return {
    ...trial,
    failure: failure.filter(Boolean).join(' '),
    blamed: { pods: pods.map(({ uid }) => uid), nodes, at: now },
  };
}

function placeOf(pods: readonly Pod[], { nodes }: Scene): string {
  const fresh = nodes.find((node) => pods.some((pod) => isOn([node], pod)));
  if (fresh) return ` on the new node ${fresh.name}, with the image ${fresh.image || 'unknown'}`;
  const { node } = pods.find(isScheduled) ?? {};
  return node === undefined ? ' to find a place' : ` on ${node}, which is not a new node`;
}
