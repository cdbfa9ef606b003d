/** The calls of EKS that Rollkeeper makes, in its REST protocol. */
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { Fault, type Form } from './actions.js';
import type { Group } from './group.js';

export interface Update {
  id: string;
  status: string;
  type: string;
  errors: { errorCode: string; errorMessage: string }[];
  /** The request, as it came. */
  request: z.output<typeof requestSchema>;
}

export interface Nodegroup {
  /** Its Auto Scaling group. */
  group: Group;
  version: string;
  amiType: string;
  launchTemplate?: { id: string; name: string; version: string };
  /** Newest first. One stands still until a test has replaced the nodes and set its status. */
  updates: Update[];
}

const requestSchema = z.object({
  clientRequestToken: z.string().optional(),
  version: z.string().optional(),
  releaseVersion: z.string().optional(),
  launchTemplate: z
    .object({ id: z.string().optional(), name: z.string().optional(), version: z.string().optional() })
    .optional(),
  force: z.boolean().optional(),
});

const ROUTES = [
  ['DescribeNodegroup', /^GET \/clusters\/(?<cluster>[^/]+)\/node-groups\/(?<name>[^/]+)$/],
  ['UpdateNodegroupVersion', /^POST \/clusters\/(?<cluster>[^/]+)\/node-groups\/(?<name>[^/]+)\/update-version$/],
  ['DescribeUpdate', /^GET \/clusters\/(?<cluster>[^/]+)\/updates\/(?<id>[^/]+)\?nodegroupName=(?<name>[^&]+)$/],
] as const;

/** A request to EKS as a form like those of the other services, or nothing if it is not for EKS. */
export function route(method: string, url: string, body: string): Form | undefined {
  const [Action, pattern] = ROUTES.find(([, one]) => one.test(`${method} ${url}`)) ?? [];
  return Action && { Action, ...pattern.exec(`${method} ${url}`)?.groups, body };
}

export class Eks {
  /** By `CLUSTER/NAME`. */
  readonly nodegroups = new Map<string, Nodegroup>();

  /** Makes a managed node group of an Auto Scaling group. */
  manage(cluster: string, name: string, group: Group, more: Partial<Nodegroup> = {}): Nodegroup {
    group.options.tags = { ...group.options.tags, 'eks:cluster-name': cluster, 'eks:nodegroup-name': name };
    const nodegroup = { group, version: '1.33', amiType: 'AL2023_x86_64_STANDARD', updates: [], ...more };
    this.nodegroups.set(`${cluster}/${name}`, nodegroup);
    return nodegroup;
  }

  carryOut({ Action, cluster = '', name = '', id, body = '' }: Form): object {
    const nodegroup = this.nodegroups.get(`${cluster}/${name}`);
    if (!nodegroup) throw new Fault('ResourceNotFoundException', `No node group found for name: ${name}.`, 404);
    const { group, version, amiType, launchTemplate, updates } = nodegroup;
    if (Action === 'DescribeNodegroup') {
      const status = updates.some(isRunning) ? 'UPDATING' : 'ACTIVE';
      const resources = { autoScalingGroups: [{ name: group.name }] };
      return {
        nodegroup: { nodegroupName: name, clusterName: cluster, status, version, amiType, launchTemplate, resources },
      };
    }
    const update = id === undefined ? begin(nodegroup, body) : updates.find((one) => one.id === id);
    if (!update) throw new Fault('ResourceNotFoundException', `No update found for ID: ${id ?? ''}`, 404);
    return { update: { ...update, request: undefined } };
  }
}

function isRunning({ status }: Update): boolean {
  return status === 'InProgress';
}

function begin({ updates, amiType, launchTemplate: own }: Nodegroup, body: string): Update {
  const request = requestSchema.parse(JSON.parse(body));
  const { clientRequestToken: token, version, releaseVersion, launchTemplate } = request;
  const known = updates.find((one) => token !== undefined && one.request.clientRequestToken === token);
  if (known) return known;
  if (updates.some(isRunning)) throw new Fault('ResourceInUseException', 'An update is in progress.', 409);
  if (amiType === 'CUSTOM' && (!launchTemplate || (version ?? releaseVersion) !== undefined))
    throw new Fault(
      'InvalidParameterException',
      'A custom AMI takes a launch template, and neither a version nor a release version.',
    );
  if (
    launchTemplate &&
    (launchTemplate.id ? (launchTemplate.name ?? launchTemplate.id !== own?.id) : launchTemplate.name !== own?.name)
  )
    throw new Fault('InvalidParameterException', "Give either the id or the name of the group's launch template.");
  const update = { id: randomUUID(), status: 'InProgress', type: 'VersionUpdate', errors: [], request };
  updates.unshift(update);
  return update;
}
