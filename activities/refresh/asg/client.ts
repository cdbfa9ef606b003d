import {
  AutoScalingClient,
  CancelInstanceRefreshCommand,
  CompleteLifecycleActionCommand,
  DeleteLifecycleHookCommand,
  DescribeLifecycleHooksCommand,
  paginateDescribeAutoScalingGroups,
  paginateDescribeInstanceRefreshes,
  PutLifecycleHookCommand,
  RecordLifecycleActionHeartbeatCommand,
  StartInstanceRefreshCommand,
  type AutoScalingClientConfig,
} from '@aws-sdk/client-auto-scaling';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { z } from 'zod';
import { formatDuration, SECOND } from '../../../model/duration.js';
import { listOf, type Strings } from '../../../model/kube/object.js';
import type { Group } from '../../../model/refresh/group.js';
import type { Preferences, Refresh } from '../../../model/refresh/rules.js';
import { requestHandler } from '../../aws-http.js';
import { AwsError } from '../aws-error.js';

/** -1 is how a setting is cleared. */
const settingSchema = z
  .number()
  .transform((value) => (value < 0 ? undefined : value))
  .optional();

const launchTemplateSchema = z
  .object({ LaunchTemplateName: z.string().default('?'), Version: z.string().default('?') })
  .transform(({ LaunchTemplateName, Version }) => `launch template ${LaunchTemplateName}, version ${Version}`);

const groupSchema = z
  .object({
    AutoScalingGroupName: z.string(),
    Tags: listOf(z.object({ Key: z.string(), Value: z.string().default('') })),
    Instances: listOf(
      z.object({
        InstanceId: z.string(),
        LifecycleState: z.string(),
        ImageId: z.string().optional(),
        LaunchTemplate: launchTemplateSchema.optional(),
        ProtectedFromScaleIn: z.boolean().default(false),
        WeightedCapacity: z.coerce.number().default(1),
      }),
    ),
    SuspendedProcesses: listOf(z.object({ ProcessName: z.string() })),
    DesiredCapacity: z.number().default(0),
    DesiredCapacityType: z.string().default('units'),
    DefaultInstanceWarmup: settingSchema,
    HealthCheckGracePeriod: settingSchema,
    InstanceMaintenancePolicy: z.object({ MinHealthyPercentage: settingSchema }).optional(),
  })
  .transform((raw): Group => ({
    name: raw.AutoScalingGroupName,
    tags: Object.fromEntries(raw.Tags.map(({ Key, Value }) => [Key, Value])),
    instances: raw.Instances.map((one) => ({
      id: one.InstanceId,
      state: one.LifecycleState,
      image: one.ImageId ?? one.LaunchTemplate,
      isProtected: one.ProtectedFromScaleIn,
      weight: one.WeightedCapacity,
    })),
    suspended: raw.SuspendedProcesses.map(({ ProcessName }) => ProcessName),
    // A capacity in vCPUs or memory says only whether there should be an instance.
    desired: raw.DesiredCapacityType === 'units' ? raw.DesiredCapacity : Math.min(raw.DesiredCapacity, 1),
    warmup: raw.DefaultInstanceWarmup ?? raw.HealthCheckGracePeriod ?? 0,
    minHealthy: raw.InstanceMaintenancePolicy?.MinHealthyPercentage,
  }));

const refreshSchema = z
  .object({
    InstanceRefreshId: z.string(),
    AutoScalingGroupName: z.string(),
    Status: z.string(),
    StatusReason: z.string().optional(),
    PercentageComplete: z.number().optional(),
    StartTime: z.date().optional(),
    EndTime: z.date().optional(),
    Preferences: z.custom<Partial<Preferences>>().default({}),
  })
  .transform((raw): Refresh => ({
    id: raw.InstanceRefreshId,
    group: raw.AutoScalingGroupName,
    status: raw.Status,
    reason: raw.StatusReason,
    percent: raw.PercentageComplete,
    startedAt: raw.StartTime?.getTime() ?? 0,
    endedAt: raw.EndTime?.getTime(),
    preferences: raw.Preferences,
  }));

const credentialsSchema = z
  .object({ AccessKeyId: z.string(), SecretAccessKey: z.string(), SessionToken: z.string(), Expiration: z.date() })
  .transform((raw) => ({
    accessKeyId: raw.AccessKeyId,
    secretAccessKey: raw.SecretAccessKey,
    sessionToken: raw.SessionToken,
    expiration: raw.Expiration,
  }));

/** Shorter than the heartbeat timeout, after which Temporal gives the step of a frozen worker to another. */
const LOOK_LASTS = 5 * SECOND;

/** Start and Cancel take no precondition, so each is dropped, just short of the wire, once the look behind it is old. */
function whileFresh(lookedAt: number): <Args, Reply>(next: (args: Args) => Reply) => (args: Args) => Reply {
  return (next) => (args) => {
    if (Date.now() - lookedAt < LOOK_LASTS) return next(args);
    const message = `not sent, since the last look at the group was over ${formatDuration(LOOK_LASTS)} old`;
    throw Object.assign(new Error(message), { name: 'RequestExpired' });
  };
}

const TERMINATING = 'autoscaling:EC2_INSTANCE_TERMINATING';
/** In seconds. It covers a move of the worker itself, and AWS ends a wait after a hundred of these. */
const HOOK_TIMEOUT = 600;

const LAST = { step: 'deserialize', priority: 'low' } as const;

/** EC2 Auto Scaling in one region, as one identity. Every failure is an AwsError. */
export class AutoScaling {
  private readonly client: AutoScalingClient;
  /** Start has no idempotency token and Cancel takes no id, so neither is ever sent again unseen. */
  private readonly once: AutoScalingClient;

  constructor(
    region: string | undefined,
    private readonly role?: string,
  ) {
    const config: AutoScalingClientConfig = { region, requestHandler };
    if (role !== undefined) {
      const sts = new STSClient({ region, requestHandler });
      // The SDK calls this again shortly before the credentials expire.
      config.credentials = async () => {
        const reply = await sts.send(new AssumeRoleCommand({ RoleArn: role, RoleSessionName: 'rollkeeper' }));
        return credentialsSchema.parse(reply.Credentials);
      };
    }
    this.client = new AutoScalingClient(config);
    this.once = new AutoScalingClient({ ...config, maxAttempts: 1 });
  }

  groups(filter: { name: string } | { tags: Strings }): Promise<Group[]> {
    const input =
      'name' in filter
        ? { AutoScalingGroupNames: [filter.name] }
        : { Filters: Object.entries(filter.tags).map(([key, value]) => ({ Name: `tag:${key}`, Values: [value] })) };
    return this.call(async () => {
      const groups: Group[] = [];
      for await (const page of paginateDescribeAutoScalingGroups({ client: this.client, pageSize: 100 }, input))
        groups.push(...listOf(groupSchema).parse(page.AutoScalingGroups));
      return groups;
    });
  }

  refreshes(group: string, id?: string): Promise<Refresh[]> {
    const input = { AutoScalingGroupName: group, InstanceRefreshIds: id === undefined ? undefined : [id] };
    return this.call(async () => {
      const refreshes: Refresh[] = [];
      for await (const page of paginateDescribeInstanceRefreshes({ client: this.client, pageSize: 100 }, input))
        refreshes.push(...listOf(refreshSchema).parse(page.InstanceRefreshes));
      return refreshes;
    });
  }

  async terminationHooks(group: string): Promise<string[]> {
    const command = new DescribeLifecycleHooksCommand({ AutoScalingGroupName: group });
    const { LifecycleHooks = [] } = await this.call(() => this.client.send(command));
    return LifecycleHooks.filter((hook) => hook.LifecycleTransition === TERMINATING).flatMap(
      (hook) => hook.LifecycleHookName ?? [],
    );
  }

  async putHook(AutoScalingGroupName: string, LifecycleHookName: string): Promise<void> {
    const terms = { LifecycleTransition: TERMINATING, HeartbeatTimeout: HOOK_TIMEOUT, DefaultResult: 'CONTINUE' };
    const command = new PutLifecycleHookCommand({ AutoScalingGroupName, LifecycleHookName, ...terms });
    await this.call(() => this.client.send(command));
  }

  /** One that is not there is no error. AWS has no code for that but the one for any invalid parameter. */
  async deleteHook(AutoScalingGroupName: string, LifecycleHookName: string): Promise<void> {
    const command = new DeleteLifecycleHookCommand({ AutoScalingGroupName, LifecycleHookName });
    await this.call(() => this.client.send(command)).catch(unless('ValidationError'));
  }

  /** No DesiredConfiguration is sent: it would rewrite the group. */
  start(group: string, Preferences: Preferences, lookedAt: number): Promise<string> {
    const command = new StartInstanceRefreshCommand({ AutoScalingGroupName: group, Strategy: 'Rolling', Preferences });
    command.middlewareStack.add(whileFresh(lookedAt), LAST);
    return this.call(async () => z.string().parse((await this.once.send(command)).InstanceRefreshId));
  }

  async cancel(group: string, lookedAt: number): Promise<void> {
    const command = new CancelInstanceRefreshCommand({ AutoScalingGroupName: group });
    command.middlewareStack.add(whileFresh(lookedAt), LAST);
    await this.call(() => this.once.send(command)).catch(unless('ActiveInstanceRefreshNotFound'));
  }

  /** Keeps an instance waiting behind a hook, or lets it go. Neither is an error once it has stopped waiting. */
  async lifecycle(action: 'heartbeat' | 'complete', group: string, hook: string, instance: string): Promise<void> {
    const input = { AutoScalingGroupName: group, LifecycleHookName: hook, InstanceId: instance };
    await this.call<unknown>(() =>
      action === 'heartbeat'
        ? this.client.send(new RecordLifecycleActionHeartbeatCommand(input))
        : this.client.send(new CompleteLifecycleActionCommand({ ...input, LifecycleActionResult: 'CONTINUE' })),
    ).catch(unless('No active Lifecycle Action'));
  }

  private async call<T>(request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (error) {
      throw AwsError.from(error, this.role);
    }
  }
}

function unless(words: string): (error: AwsError) => void {
  return (error) => {
    if (!error.message.includes(words)) throw error;
  };
}
