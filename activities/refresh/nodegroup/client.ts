import {
  DescribeNodegroupCommand,
  DescribeUpdateCommand,
  EKSClient,
  UpdateNodegroupVersionCommand,
} from '@aws-sdk/client-eks';
import { z } from 'zod';
import { listOf } from '../../../model/kube/object.js';
import type { Nodegroup, Update } from '../../../model/refresh/nodegroup.js';
import type { NodegroupUpdate } from '../../../model/refresh/plan.js';
import { requestHandler } from '../../aws-http.js';
import { AwsError } from '../aws-error.js';

const nodegroupSchema = z
  .object({
    nodegroupName: z.string(),
    status: z.string(),
    version: z.string().optional(),
    amiType: z.string().optional(),
    launchTemplate: z.object({ id: z.string().optional() }).optional(),
    resources: z.object({ autoScalingGroups: listOf(z.object({ name: z.string() })) }).prefault({}),
  })
  .transform((raw): Nodegroup => ({
    name: raw.nodegroupName,
    status: raw.status,
    version: raw.version,
    hasCustomImage: raw.amiType === 'CUSTOM',
    launchTemplateId: raw.launchTemplate?.id,
    autoScalingGroups: raw.resources.autoScalingGroups.map(({ name }) => name),
  }));

const errorSchema = z
  .object({ errorCode: z.string().default('Unknown'), errorMessage: z.string().default('') })
  .transform(({ errorCode, errorMessage }) => `${errorCode}: ${errorMessage}`);
const updateSchema = z.object({ id: z.string(), status: z.string(), errors: listOf(errorSchema) });

/** EKS in one region, as the worker's own identity. Every failure is an AwsError. */
export class Eks {
  private readonly client: EKSClient;

  constructor(region: string | undefined) {
    this.client = new EKSClient({ region, requestHandler });
  }

  nodegroup(clusterName: string, nodegroupName: string): Promise<Nodegroup> {
    const command = new DescribeNodegroupCommand({ clusterName, nodegroupName });
    return call(async () => nodegroupSchema.parse((await this.client.send(command)).nodegroup));
  }

  /** With the same token, it returns the update that it began before. */
  startUpdate(
    clusterName: string,
    nodegroupName: string,
    terms: NodegroupUpdate & { clientRequestToken?: string; force?: boolean },
  ): Promise<Update> {
    const command = new UpdateNodegroupVersionCommand({ clusterName, nodegroupName, ...terms });
    return call(async () => updateSchema.parse((await this.client.send(command)).update));
  }

  update(name: string, nodegroupName: string, updateId: string): Promise<Update> {
    const command = new DescribeUpdateCommand({ name, nodegroupName, updateId });
    return call(async () => updateSchema.parse((await this.client.send(command)).update));
  }
}

function call<T>(request: () => Promise<T>): Promise<T> {
  return request().catch((error: unknown) => {
    throw AwsError.from(error);
  });
}
