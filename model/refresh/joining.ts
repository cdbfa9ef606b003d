/** Whether instances have become Ready Nodes. AWS does not know: it goes on at `InService` plus the warm-up. */
import { partition } from '../collections.js';
import { formatDuration, MINUTE } from '../duration.js';
import { withImage, type Node } from '../kube/node.js';
import { command, type State } from '../status/status.js';
import { count, describeTime, enumerate } from '../text.js';
import { clusterOfMaster, instanceOf, isRetained, isWaiting, ownerTags, type Group, type Instance } from './group.js';

/** This cluster's Nodes, by instance id. */
export type Nodes = ReadonlyMap<string, Node>;

/** What one look at a group hands to the next. */
export interface Joining {
  /** The instances that were there before the refresh, and so are no replacements. */
  old: string[];
  /** By replacement that is no Ready Node, since when it has been missed. */
  missed: Record<string, number>;
  /** Since when AWS has owed a replacement for an instance that waits. */
  owedSince?: number;
  /** Why the refresh was given up, once it has been. */
  failure?: string;
}

/** A replacement that is no Ready Node. */
export interface Absentee {
  id: string;
  since: number;
  problem: string;
}

/** In place of an id, for the instances that AWS has yet to launch. */
const UNLAUNCHED = 'unlaunched';
/** AWS may also launch a replacement only once the old instance has gone, so this wait ends in no failure. */
const LAUNCH_WAIT = 2 * MINUTE;

export function byInstance(nodes: readonly Node[]): Nodes {
  return new Map(nodes.map((node) => [instanceOf(node), node]));
}

export function nodesOf(instances: readonly Instance[], nodes: Nodes): Node[] {
  return instances.flatMap(({ id, image }) => {
    const node = nodes.get(id);
    return node ? withImage(node, node.labels['eks.amazonaws.com/nodegroup-image'] ?? image) : [];
  });
}

export function hasNodes({ instances }: Group, nodes: Nodes): boolean {
  return instances.some(({ id }) => nodes.has(id));
}

/** A group that scales up from 0 with a bad image has no Node, but has the same owner as one that does. */
export function isOfThisCluster(group: Group, others: readonly Group[], nodes: Nodes): boolean {
  const ours = others.filter((other) => hasNodes(other, nodes)).flatMap(ownerTags);
  return hasNodes(group, nodes) || ownerTags(group).some((tag) => ours.includes(tag));
}

function isStaying({ state }: Instance): boolean {
  return /^(Pending|InService)/.test(state);
}

function serving({ instances }: Group, nodes: Nodes): Instance[] {
  return instances.filter((instance) => isStaying(instance) && nodes.get(instance.id)?.ready);
}

function capacityOf(instances: readonly Instance[]): number {
  return instances.reduce((sum, { weight }) => sum + weight, 0);
}

/** Whether these instances make up the group, but for one that waits behind the hook. */
function lackOnlyOneWaiting(present: readonly Instance[], waiting: readonly Instance[], desired: number): boolean {
  return waiting.some((one) => capacityOf([...present, one]) >= desired);
}

export function findAbsentees(group: Group, nodes: Nodes, { old, missed }: Joining, now: number): Absentee[] {
  const staying = group.instances.filter(isStaying);
  // A replacement that waits behind the hook has failed, and makes up for nothing.
  const waiting = group.instances.filter((one) => isWaiting(one) && old.includes(one.id));
  const [missing, present] = partition(staying, ({ id }) => !old.includes(id) && !nodes.get(id)?.ready);
  // A new master may need the etcd volume or the address of the old one, and is not missed until that has gone.
  if (clusterOfMaster(group) && lackOnlyOneWaiting(present, waiting, group.desired)) return [];

  const absent = missing.map(({ id, image }) => {
    const node = nodes.get(id);
    const problem = node ? `the Node ${node.name} is not Ready` : `${id} has not become a Node`;
    return { id, problem: image ? `${problem} (${image})` : problem };
  });
  if (capacityOf([...staying, ...waiting]) < group.desired)
    absent.push({ id: UNLAUNCHED, problem: 'AWS has not launched all instances' });

  // One that is replaced before it joined hands its clock on, or instances that keep dying would never be late.
  const lost = Object.entries(missed).filter(([id]) => !staying.some((instance) => instance.id === id));
  const inherited = Math.min(now, ...lost.map(([, since]) => since));
  return absent.map((one) => ({ ...one, since: missed[one.id] ?? inherited }));
}

export function clocksOf(absentees: readonly Absentee[]): Joining['missed'] {
  return Object.fromEntries(absentees.map(({ id, since }) => [id, since]));
}

export function isLate({ since }: Absentee, timeout: number, now: number): boolean {
  return now >= since + timeout;
}

/** One look at the replacements of a refresh. `awaited` is a sentence on those that still have time. */
export function watchReplacements(
  group: Group,
  nodes: Nodes,
  before: Joining,
  timeout: number,
  now: number,
): { joining: Joining; awaited?: string } {
  if (before.failure !== undefined) return { joining: before };
  const absentees = findAbsentees(group, nodes, before, now);
  const old = before.old.filter((id) => group.instances.some((instance) => instance.id === id));
  const isOwed = !clusterOfMaster(group) && capacityOf(group.instances.filter(isStaying)) < group.desired;
  const joining = { old, missed: clocksOf(absentees), owedSince: isOwed ? (before.owedSince ?? now) : undefined };
  if (absentees.length === 0) {
    const isDue = now < (joining.owedSince ?? -Infinity) + LAUNCH_WAIT;
    return { joining, awaited: isDue ? `AWS has yet to launch the replacements in ${group.name}.` : undefined };
  }
  const late = absentees.filter((one) => isLate(one, timeout, now));
  if (late.length > 0) {
    const lead = `The replacements in ${group.name} did not join within ${formatDuration(timeout)}`;
    return { joining: { ...joining, failure: `${lead}: ${describe(late)}.` } };
  }
  const deadline = describeTime(Math.min(...absentees.map(({ since }) => since)) + timeout);
  return {
    joining,
    awaited: `The replacements in ${group.name} have until ${deadline} to join: ${describe(absentees)}.`,
  };
}

function describe(absentees: readonly Absentee[]): string {
  return enumerate(
    absentees.map(({ problem }) => problem),
    3,
  );
}

/** Why this master may not go while another is away, whoever refreshed that one. One that is down itself may. */
export function whyMasterMustStay(master: Group, fellows: readonly Group[], nodes: Nodes): State | undefined {
  if (serving(master, nodes).length === 0) return undefined;
  const away = fellows.find((fellow) => capacityOf(serving(fellow, nodes)) < fellow.desired);
  if (!away) return undefined;
  // A group's name may hold any printable character but a colon.
  const target = /^[\w.-]+$/.test(away.name) ? `asg/${away.name}` : 'asg/NAME';
  return {
    reason: 'DeadNode',
    message:
      `${away.name}, another master of the same cluster, lacks a Ready Node, so a refresh of ${master.name} could ` +
      `cost etcd its quorum. If it does not come up, replace it first: ${command('refresh-nodes', target, '')}`,
  };
}

/** Why a group of several masters must keep those that wait behind its hook, however long that takes. */
export function whyQuorumNeedsWaiting(group: Group, nodes: Nodes): string | undefined {
  const voters = group.instances.filter((one) => isWaiting(one) && nodes.get(one.id)?.ready).map(({ id }) => id);
  const ready = serving(group, nodes);
  const isWhole = lackOnlyOneWaiting(ready, group.instances.filter(isWaiting), group.desired);
  if (!clusterOfMaster(group) || voters.length === 0 || isWhole) return undefined;
  return (
    `Keeping ${enumerate(voters)} behind the hook, since etcd could lose its quorum: ` +
    `${group.name} has ${count(ready.length, 'other Ready Node')}, and should have ${group.desired}.`
  );
}

/** Masters go one at a time. `begun` are the instances whose drain has begun. */
export function whyMasterGoesLater(id: string, group: Group, begun: readonly string[]): string | undefined {
  const isGoing = (one: Instance): boolean =>
    isWaiting(one) ? begun.includes(one.id) : one.state.startsWith('Terminating') && !isRetained(one);
  const ahead = clusterOfMaster(group) && group.instances.find((one) => one.id !== id && isGoing(one));
  return ahead ? `The master ${id} stays until ${ahead.id} has gone.` : undefined;
}

/** The successor of a master that waits behind the hook is not missed yet, and so has not been seen to join. */
export function whyMasterIsUnproven(group: Group, nodes: Nodes): string | undefined {
  if (!clusterOfMaster(group) || capacityOf(serving(group, nodes)) >= group.desired) return undefined;
  const waiting = group.instances.find(isWaiting);
  return waiting && `The successor of ${waiting.id} in ${group.name} has yet to join.`;
}
