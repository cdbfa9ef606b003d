/** Which pods must leave a node that is about to go, and in what order. */
import { z } from 'zod';
import { partition } from '../collections.js';
import { parseDuration, SECOND } from '../duration.js';
import { DO_NOT_DISRUPT, type Node } from '../kube/node.js';
import { GROUP, listOf, metadataSchema, timeSchema } from '../kube/object.js';
import { isFinished, isLive, isMirror, isOverdue, isReplaceable, podSchema, type Pod } from '../kube/pod.js';
import { commaList, count, enumerate } from '../text.js';
import { DRAIN_POLL } from './plan.js';

/** On a Node. It outlasts the worker, which a drain may evict, and is shared by all who drain that Node. */
export const DRAIN_ANNOTATION = `${GROUP}/drain`;

const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

const workloadSchema = z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.string(), name: z.string() });

const drainRecordSchema = z.object({
  /** A later instance can get the same Node, which is named after its address. */
  instance: z.string(),
  since: z.number(),
  timeout: z.number(),
  /** The UIDs of the pods that were there when it was cordoned. */
  pods: z.array(z.string()),
  /** The workloads of those that served. */
  moved: listOf(z.object({ workload: workloadSchema, pods: z.number(), since: z.number(), size: z.number() })),
});
export type DrainRecord = z.output<typeof drainRecordSchema>;

/** One that cannot be read counts as none, and so is written anew. */
export function parseDrainRecord(text = ''): DrainRecord | undefined {
  try {
    return drainRecordSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** A pod, with what only a drain needs to know of it. */
export interface NodePod extends Pod {
  /** The annotation by which it asks to be left running, and until when. */
  plea?: { annotation: string; until: number };
  hasLocalData: boolean;
  gracePeriod: number;
}

const traitsSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    terminationGracePeriodSeconds: z.number().default(30),
    volumes: listOf(z.object({ name: z.string(), emptyDir: z.object({ medium: z.string().optional() }).nullish() })),
  }),
  status: z.object({ startTime: timeSchema.default(Infinity) }).prefault({}),
});

export function parseNodePod(raw: unknown): NodePod {
  const { metadata, spec, status } = traitsSchema.parse(raw);
  const { annotations } = metadata;
  const disposable = commaList(annotations[`${SAFE_TO_EVICT}-local-volumes`]);
  const onDisk = spec.volumes.filter(({ emptyDir }) => emptyDir && emptyDir.medium !== 'Memory');
  const undisturbedFor = timeAskedFor(annotations[DO_NOT_DISRUPT]);
  const pleas = [
    annotations[SAFE_TO_EVICT] === 'false' && { annotation: SAFE_TO_EVICT, until: Infinity },
    undisturbedFor > 0 && { annotation: DO_NOT_DISRUPT, until: status.startTime + undisturbedFor },
  ];
  return {
    ...podSchema.parse(raw),
    plea: pleas.find((plea) => plea !== false),
    hasLocalData: annotations[SAFE_TO_EVICT] !== 'true' && onDisk.some(({ name }) => !disposable.includes(name)),
    gracePeriod: spec.terminationGracePeriodSeconds * SECOND,
  };
}

/** Karpenter takes `true`, or a time from the pod's start, and ignores anything else. */
function timeAskedFor(text = ''): number {
  try {
    return text === 'true' ? Infinity : parseDuration(text);
  } catch {
    return 0;
  }
}

export function isDaemon({ owner }: Pod): boolean {
  return owner?.kind === 'DaemonSet';
}

export function mustLeave(pod: Pod): boolean {
  return !isDaemon(pod) && !isMirror(pod) && !isFinished(pod);
}

/** A pod that tolerates the cordon comes straight back, and one on a dead node never finishes terminating. */
export function holdsUp(pod: Pod, { pods }: Pick<DrainRecord, 'pods'>, now: number): boolean {
  return mustLeave(pod) && pods.includes(pod.uid) && !isOverdue(pod, now);
}

/** A pod that is down where it is need not work on the next node, unless its node is known to be at fault. */
export function isExpectedToWork(pod: Pod, node: Pick<Node, 'quarantined'> | undefined): boolean {
  return pod.readySince !== undefined || node?.quarantined === true;
}

/** The worker or the bundled Temporal, without which no drain goes on. */
export function isOwn({ namespace, labels }: Pod, systemNamespace: string): boolean {
  return namespace === systemNamespace && labels['app.kubernetes.io/name'] === 'rollkeeper';
}

export function asksToStay(pod: NodePod, now: number): boolean {
  return isLive(pod) && now < (pod.plea?.until ?? 0);
}

/** The others may need it, as they need DNS, for as long as they run. */
function isCritical({ needs }: Pod): boolean {
  return needs.priorityClass === 'system-cluster-critical' || needs.priorityClass === 'system-node-critical';
}

/** The time that a drain has. With no timeout, its node stays for as long as any pod needs it. */
export interface Allowance {
  since: number;
  timeout?: number;
}

/** Any later, and the node would go before the pod has had its grace period. It gets half of the time at most. */
function isLastCall({ gracePeriod }: NodePod, { since, timeout = Infinity }: Allowance, now: number): boolean {
  return now >= since + timeout - Math.min(gracePeriod + DRAIN_POLL, timeout / 2);
}

export interface Turns {
  /** They go now, whatever they ask for and however few their workloads are left with. */
  lastCall: NodePod[];
  /** They go as far as their workloads can spare them. */
  due: NodePod[];
  /** They are waited for. */
  staying: NodePod[];
}

/** Sorts the pods that hold a drain up. Those that are in none of the lists are going, or have a later turn. */
export function takeTurns(pods: readonly NodePod[], allowance: Allowance, now: number): Turns {
  const [lastCall, unhurried] = partition(pods.filter(isLive), (pod) => isLastCall(pod, allowance, now));
  const [staying, willing] = partition(unhurried, (pod) => asksToStay(pod, now));
  const due = pods.every(isCritical) ? willing : willing.filter((pod) => !isCritical(pod));
  return { lastCall, due, staying };
}

export function fullNames(pods: readonly Pod[]): string {
  return enumerate(pods.map(({ namespace, name }) => `${namespace}/${name}`));
}

export function describePleas(pods: readonly NodePod[]): string {
  return enumerate(pods.map((pod) => `${fullNames([pod])} (${pod.plea?.annotation ?? ''})`));
}

/** What a person should know of the pods on some nodes, before those are replaced. */
export function warningsAboutPods(group: string, all: readonly NodePod[], isDrained: boolean, now: number): string[] {
  const pods = all.filter((pod) => mustLeave(pod) && isLive(pod));
  const pleading = pods.filter((pod) => asksToStay(pod, now));
  const [bare, withData] = [pods.filter(({ owner }) => !owner), pods.filter(({ hasLocalData }) => hasLocalData)];
  const down = pods.filter((pod) => isReplaceable(pod) && pod.readySince === undefined);
  const fate = isDrained ? 'The drain waits for' : 'Nothing will wait for';
  return [
    pleading.length > 0 &&
      `${fate} ${count(pleading.length, 'pod')} on ${group} marked not to be disrupted: ${describePleas(pleading)}.`,
    bare.length > 0 &&
      `Nothing will replace ${count(bare.length, 'pod')} on ${group} with no owner: ${fullNames(bare)}.`,
    down.length > 0 && `Of the pods on ${group}, these are not Ready now, and may go unjudged: ${fullNames(down)}.`,
    withData.length > 0 &&
      `The emptyDir data of ${count(withData.length, 'pod')} on ${group} will be lost: ${fullNames(withData)}.`,
  ].filter((warning) => warning !== false);
}
