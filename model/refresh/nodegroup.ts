/** EKS's managed node groups. */
import { PlainError } from '../errors.js';
import { command, type State } from '../status/status.js';
import { enumerate } from '../text.js';
import type { Group } from './group.js';
import type { NodegroupUpdate } from './plan.js';
import type { RefreshSettings } from './request.js';

export interface Nodegroup {
  name: string;
  status: string;
  version?: string;
  /** Its launch template names the image. */
  hasCustomImage: boolean;
  launchTemplateId?: string;
  autoScalingGroups: string[];
}

/** An update, by EKS's own record. */
export interface Update {
  id: string;
  status: string;
  errors: string[];
}

/** `CLUSTER/NAME`, or `CLUSTER/NAME,NAME` for several in that order. */
export function parseNodegroups(text: string): { cluster: string; names: string[] } {
  const [, cluster, names] = /^([\w-]+)\/([\w-]+(?:,[\w-]+)*)$/.exec(text) ?? [];
  if (!cluster || !names) throw new PlainError(`${JSON.stringify(`nodegroup/${text}`)} is not nodegroup/CLUSTER/NAME`);
  return { cluster, names: [...new Set(names.split(','))] };
}

/** Left to itself, EKS would also move the group to the control plane's version of Kubernetes. */
export function updateFor(group: Nodegroup, settings: RefreshSettings): NodegroupUpdate {
  const { name, hasCustomImage, launchTemplateId: id } = group;
  const { kubernetesVersion, releaseVersion, launchTemplateVersion: version } = settings;
  if (version !== undefined && id === undefined) throw new PlainError(`${name} has no launch template of its own`);
  const launchTemplate = version === undefined || id === undefined ? undefined : { id, version };
  if (!hasCustomImage) return { version: kubernetesVersion ?? group.version, releaseVersion, launchTemplate };
  if (launchTemplate && (kubernetesVersion ?? releaseVersion) === undefined) return { launchTemplate };
  throw new PlainError(`${name} takes its image from its launch template, so give --launch-template-version alone`);
}

export function whyNotUpdatable({ name, status }: Nodegroup): State | undefined {
  if (status === 'ACTIVE' || status === 'DEGRADED') return undefined;
  if (status !== 'UPDATING' && status !== 'CREATING') throw new PlainError(`the node group ${name} is ${status}`);
  return { reason: 'OtherRefresh', message: `${name} is ${status}, and not for this request.` };
}

/** Nothing comes back once the update has succeeded. */
export function standingOfUpdate(name: string, { id, status, errors }: Update, cancelled: boolean): State | undefined {
  if (status === 'Successful') return undefined;
  const says = errors.length > 0 ? ` EKS says: ${enumerate(errors, 3, ' ')}` : '';
  if (status === 'Failed' || status === 'Cancelled')
    return { reason: 'RefreshFailed', message: `The update of ${name} ended as ${status}.${says}` };
  return cancelled
    ? { reason: 'Cancelling', message: `EKS cannot stop the update ${id} of ${name}. No other group will follow it.` }
    : { reason: 'Refreshing', message: `The update ${id} of ${name} is ${status}.${says}` };
}

/** An instance refresh would launch the same image again, and race with EKS's own drain. */
export function whyNotForAutoScaling(groups: readonly Group[]): string | undefined {
  const managed = groups.filter(({ tags }) => 'eks:nodegroup-name' in tags);
  const cluster = managed[0]?.tags['eks:cluster-name'];
  if (managed.length === 0) return undefined;
  const names = managed.flatMap(({ tags }) => (tags['eks:cluster-name'] === cluster ? tags['eks:nodegroup-name'] : []));
  const target = `nodegroup/${cluster ?? 'CLUSTER'}/${names.join(',')}`;
  return (
    `EKS manages ${enumerate(managed.map(({ name }) => name))}, where an instance refresh brings no new image. ` +
    `Name the node group, as in "${command('refresh-nodes', target, '')}"`
  );
}
