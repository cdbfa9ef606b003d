import { compareText } from '../collections.js';
import type { Strings } from '../object.js';
import { count, enumerate } from '../text.js';
import { CLUSTER_TAG, CONTROL_PLANE_TAG } from './request.js';

export interface Instance {
  id: string;
  state: string;
  isProtected: boolean;
}

/** An Auto Scaling group. */
export interface Group {
  name: string;
  tags: Strings;
  instances: Instance[];
  suspended: string[];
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

export function inRefreshOrder(groups: readonly Group[]): Group[] {
  const rank = (group: Group): number => (clusterOfMaster(group) ? 0 : 1);
  return groups.toSorted((a, b) => rank(a) - rank(b) || compareText(a.name, b.name));
}

export function instanceOf({ providerId }: { providerId: string }): string {
  return providerId.slice(providerId.lastIndexOf('/') + 1);
}

export interface Drainage {
  /** Whether any of the group's instances is a Node of this cluster. */
  hasNodes: boolean;
  /** The hook that was asked for, and the termination hooks that the group has. */
  wanted?: string;
  hooks: string[];
}

/** What would stall a refresh of this group, or make it cut pods off. */
export function warningsAbout({ name, instances, suspended }: Group, { hasNodes, wanted, hooks }: Drainage): string[] {
  const stuck = instances.filter(({ isProtected, state }) => isProtected || state === 'Standby').map(({ id }) => id);
  const lack =
    wanted !== undefined
      ? `has no termination lifecycle hook ${wanted}`
      : hooks.length > 0
        ? `has a termination lifecycle hook (${enumerate(hooks)}), but none was named with --drain-hook`
        : 'has no termination lifecycle hook';
  return [
    hasNodes && !hooks.includes(wanted ?? '') && `${name} ${lack}, so Rollkeeper will not drain its nodes.`,
    stuck.length > 0 &&
      `${name} has ${count(stuck.length, 'protected or standby instance')} (${enumerate(stuck)}). ` +
        'AWS waits an hour for those, and then fails the refresh.',
    suspended.length > 0 && `${name} has suspended processes (${enumerate(suspended)}), which can stall a refresh.`,
  ].filter((warning) => warning !== false);
}
