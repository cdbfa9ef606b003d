/** New nodes are judged by their pods: those of their DaemonSets, and those that moved. */
import { groupBy } from '../collections.js';
import { formatDuration, SECOND } from '../duration.js';
import type { Node } from '../kube/node.js';
import { nameOf } from '../kube/object.js';
import { describePod, isLive, isReplaceable, isScheduled, type Pod } from '../kube/pod.js';
import { podHealth, works } from '../restart/health/pod-health.js';
import { healthTimeout, type RolloutState } from '../restart/step.js';
import type { State } from '../status/status.js';
import { count, enumerate } from '../text.js';
import { workloadKey } from '../workload/workload.js';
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
  /** The old nodes that will go, whatever the verdict. */
  doomed?: string[];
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

/** `pods` are those of the whole cluster. What is down on a quarantined node has no excuse on the next. */
export function openTrial(pods: readonly Pod[], oldNodes: readonly Node[]): NodeTrial {
  const sound = new Set(oldNodes.flatMap(({ name, quarantined }) => (quarantined ? [] : name)));
  const witnesses = pods.filter((pod) => isDaemon(pod) && sound.has(pod.node ?? ''));
  const daemons = groupBy(witnesses, daemonSetOf);
  const down = [...daemons].filter(([, own]) => own.every(({ readySince }) => readySince === undefined));
  return { moved: {}, awaitedSince: {}, tallies: {}, passed: [], excused: down.map(([key]) => key) };
}

/** For a provider that cannot give pods their old node back, and so may have left some with none. */
export function withStranded(trial: NodeTrial, pods: readonly Pod[]): NodeTrial {
  const stranded = pods.filter((pod) => isLive(pod) && isReplaceable(pod) && !isScheduled(pod) && !isDaemon(pod));
  return { ...trial, stranded: stranded.map(({ uid }) => uid) };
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
  const lacking = state.checkpoint.desired - elsewhere.length;
  return { state, pods, missing: Math.max(0, Math.min(left - pods.length, lacking) - returned) };
}

export function nodesOnTrial({ nodes }: Scene, moved: readonly Subject[], { passed }: NodeTrial): NewNode[] {
  const hosts = new Set(moved.flatMap(({ pods }) => pods.map(({ node }) => node)));
  return nodes.filter(({ name, isReplacement }) => (isReplacement || hosts.has(name)) && !passed.includes(name));
}

/** Whether a pod on a new node is judged there, although it has not moved. */
export function isWitness(pod: Pod, { excused, stranded }: NodeTrial): boolean {
  return isLive(pod) && (isDaemon(pod) ? !excused.includes(daemonSetOf(pod)) : stranded?.includes(pod.uid) === true);
}

function daemonSetOf({ namespace, owner }: Pod): string {
  return workloadKey({ namespace, kind: 'DaemonSet', name: owner?.name ?? '' });
}

export function isOn(nodes: readonly Node[], { node }: Pod): boolean {
  return nodes.some(({ name }) => name === node);
}

/** What has failed, and what has yet to pass. */
export interface Findings {
  failed: { pods: Pod[]; text: string }[];
  awaited: string[];
  awaitedSince: NodeTrial['awaitedSince'];
}

export function findingsOn(
  subjects: Subject[],
  onTrial: Node[],
  scene: Scene,
  trial: NodeTrial,
  now: number,
): Findings {
  const findings: Findings = { failed: [], awaited: [], awaitedSince: {} };
  for (const { state, pods, missing } of subjects) {
    for (const pod of pods) {
      // Its time begins anew when it gets a node, which may have had to be launched for it.
      const key = `${pod.uid} ${pod.node ?? ''}`;
      const since = trial.awaitedSince[key] ?? now;
      const isLate = now >= since + ((isScheduled(pod) ? undefined : scene.launchTimeout) ?? healthTimeout(state));
      const health = podHealth({ ...state.standard, isLate: () => isLate }, pod);
      if (health.is === 'Healthy') continue;
      const text = `${pod.namespace}/${describePod(pod)}`;
      if (health.fault === 'CrashLoop' || (isLate && !works(health))) findings.failed.push({ pods: [pod], text });
      else findings.awaited.push(text);
      findings.awaitedSince[key] = since;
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

/** A look that finds a failure only tells of it. Once the pods have moved on, no later look could find it again. */
export function stopping(failure: string): State {
  return { reason: 'Cancelling', message: `${failure} Stopping the refresh.` };
}

export function passTrial(trial: NodeTrial, moved: readonly Subject[], onTrial: Node[], scene: Scene): NodeTrial {
  const stillThere = trial.passed.filter((name) => scene.nodes.some((node) => node.name === name));
  return {
    moved: {},
    awaitedSince: {},
    tallies: {},
    excused: trial.excused,
    stranded: trial.stranded,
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
  const willTakePods = ({ name, ready, cordoned }: Node): boolean =>
    ready && !scene.doomed?.includes(name) && (!cordoned || Object.hasOwn(trial.moved, name));
  const hasOthers = cluster.nodes.some((node) => willTakePods(node) && !suspects.includes(node.name));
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
    blamed: { nodes, at: now },
  };
}

function placeOf(pods: readonly Pod[], { nodes }: Scene): string {
  const fresh = nodes.find((node) => pods.some((pod) => isOn([node], pod)));
  if (fresh) return ` on the new node ${fresh.name}, with the image ${fresh.image || 'unknown'}`;
  const { node } = pods.find(isScheduled) ?? {};
  return node === undefined ? ' to find a place' : ` on ${node}, which is not a new node`;
}
