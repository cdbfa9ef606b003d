import { compareText } from '../collections.js';
import type { Strings } from '../kube/object.js';
import { count, enumerate } from '../text.js';
import { CLUSTER_TAG, CONTROL_PLANE_TAG } from './request.js';

export interface Instance {
  id: string;
  state: string;
  isProtected: boolean;
  image?: string;
  /** What it counts for in the group's desired capacity. */
  weight: number;
}

/** An Auto Scaling group. */
export interface Group {
  name: string;
  tags: Strings;
  instances: Instance[];
  suspended: string[];
  desired: number;
  /** In seconds, for a refresh that names none. */
  warmup: number;
  /** That of its instance maintenance policy, if it has one. */
  minHealthy?: number;
}

/** The termination lifecycle hook that a refresh adds where none is named. */
export const OWN_HOOK = 'rollkeeper-drain';

/** Behind a termination lifecycle hook. */
export function isWaiting({ state }: Instance): boolean {
  return state === 'Terminating:Wait';
}

/** A hook was abandoned, and the group's policy keeps the instance until a person terminates it. */
export function isRetained({ state }: Instance): boolean {
  return state === 'Terminating:Retained';
}

/** The tag that marks a control-plane group, and the one that names its cluster: Giant Swarm's, then kOps's. */
const CONTROL_PLANES = [
  [CONTROL_PLANE_TAG, CLUSTER_TAG],
  ['k8s.io/role/control-plane', 'KubernetesCluster'],
  ['k8s.io/role/master', 'KubernetesCluster'],
] as const;

/** For a control-plane group, the tag that it shares with the other masters of its cluster. */
export function clusterOfMaster({ tags }: Group): Strings | undefined {
  const [role, cluster] = CONTROL_PLANES.find(([tag]) => tag in tags) ?? [];
  if (role === undefined) return undefined;
  return cluster in tags ? { [cluster]: tags[cluster] ?? '' } : { [role]: tags[role] ?? '' };
}

/** The tags by which Kubernetes' AWS provider tells one cluster's instances from another's. */
export function ownerTags({ tags }: Group): string[] {
  return Object.keys(tags).filter((key) => key.startsWith('kubernetes.io/cluster/') && tags[key] === 'owned');
}

export function inRefreshOrder(groups: readonly Group[]): Group[] {
  const rank = (group: Group): number => (clusterOfMaster(group) ? 0 : 1);
  return groups.toSorted((a, b) => rank(a) - rank(b) || compareText(a.name, b.name));
}

export function instanceOf({ providerId }: { providerId: string }): string {
  return providerId.slice(providerId.lastIndexOf('/') + 1);
}

export interface Circumstances {
  /** Whether any of the group's instances is a Node of this cluster. */
  hasNodes: boolean;
  /** The hook behind which they will be drained. */
  hook?: string;
  /** All the termination hooks that the group has. */
  hooks?: string[];
  /** The warm-up that was asked for. */
  warmup?: number;
}

/** What would stall a refresh of this group, or make it cut pods off. */
export function warningsAbout(
  group: Group,
  { hasNodes, hook, hooks = [], warmup = group.warmup }: Circumstances,
): string[] {
  const { name, instances, suspended } = group;
  const stuck = instances.filter(({ isProtected, state }) => isProtected || state === 'Standby').map(({ id }) => id);
  const retained = instances.filter(isRetained).map(({ id }) => id);
  const others = hooks.filter((one) => one !== hook && one !== OWN_HOOK);
  const isPaced = hasNodes && hook !== undefined;
  return [
    hasNodes && !isPaced && `${name} will not be drained: AWS terminates its nodes under their pods.`,
    isPaced &&
      others.length > 0 &&
      `${name} also has the hook ${enumerate(others)}. Whoever drains behind it, or its being abandoned, can take a node that Rollkeeper keeps.`,
    retained.length > 0 && `AWS retains ${enumerate(retained)} in ${name}, and no refresh replaces such an instance.`,
    stuck.length > 0 &&
      `${name} has ${count(stuck.length, 'protected or standby instance')} (${enumerate(stuck)}). ` +
        'AWS waits an hour for those, and then fails the refresh.',
    suspended.length > 0 && `${name} has suspended processes (${enumerate(suspended)}), which can stall a refresh.`,
    warmup === 0 &&
      !isPaced &&
      `The warm-up of ${name} is 0, so AWS counts a new instance as ready before it can have become a Node. ` +
        'Set --warmup, or a default instance warm-up on the group, to the time that a node takes to join.',
  ].filter((warning) => warning !== false);
}
