/** The calls of Auto Scaling that Rollkeeper makes. Each takes the form's fields and returns what goes in the XML. */
import type { Group, Instance, Refresh } from './group.js';

export type Form = Record<string, string>;

export class Fault extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

/** Far below AWS's 50, so that whoever does not page misses something. */
const PAGE = 2;
const TERMINATING = 'autoscaling:EC2_INSTANCE_TERMINATING';

function page<T>(form: Form, items: T[]): [items: T[], NextToken: string | undefined] {
  const from = Number(form.NextToken ?? 0);
  return [items.slice(from, from + PAGE), from + PAGE < items.length ? `${from + PAGE}` : undefined];
}

function members(form: Form, list: string, field = ''): string[] {
  const values: string[] = [];
  for (let value; (value = form[`${list}.member.${values.length + 1}${field}`]) !== undefined;) values.push(value);
  return values;
}

function groupOf(form: Form, groups: Map<string, Group>): Group {
  const group = groups.get(form.AutoScalingGroupName ?? '');
  if (!group)
    throw new Fault('ValidationError', `AutoScalingGroup name not found - ${form.AutoScalingGroupName ?? ''}`);
  return group;
}

function waitingInstance(form: Form, group: Group): Instance {
  const instance = group.instances.find(({ id, state }) => id === form.InstanceId && state === 'Terminating:Wait');
  if (instance?.heardAt?.has(form.LifecycleHookName ?? '')) return instance;
  throw new Fault('ValidationError', `No active Lifecycle Action found with instance ID ${form.InstanceId ?? ''}`);
}

function checkPercentages(form: Form): void {
  const [min, max] = [form['Preferences.MinHealthyPercentage'], form['Preferences.MaxHealthyPercentage']];
  if (max !== undefined && (min === undefined || Number(max) - Number(min) > 100))
    throw new Fault('ValidationError', 'MaxHealthyPercentage needs a MinHealthyPercentage at most 100 below it.');
}

function describeGroup({ name, instances, desired, options }: Group): object {
  const { tags = {}, suspended = [], gracePeriod = 300 } = options;
  return {
    AutoScalingGroupName: name,
    DesiredCapacity: desired,
    DefaultInstanceWarmup: options.defaultWarmup,
    HealthCheckGracePeriod: gracePeriod,
    InstanceMaintenancePolicy: options.maintenancePolicy,
    Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
    Instances: instances.map((one) => ({
      InstanceId: one.id,
      LifecycleState: one.state,
      // AWS names the image only where it overrides the template's.
      LaunchTemplate: { LaunchTemplateName: name, Version: '1' },
      ProtectedFromScaleIn: one.isProtected ?? false,
    })),
    SuspendedProcesses: suspended.map((ProcessName) => ({ ProcessName })),
  };
}

function describeRefresh(group: Group, refresh: Refresh): object {
  const sent = Object.entries(refresh.parameters).filter(([key]) => key.startsWith('Preferences.'));
  return {
    InstanceRefreshId: refresh.id,
    AutoScalingGroupName: group.name,
    Status: refresh.status,
    StatusReason: refresh.reason,
    StartTime: refresh.startedAt.toISOString(),
    EndTime: refresh.endedAt?.toISOString(),
    PercentageComplete: Math.round(100 - (100 * refresh.old.length) / (refresh.total || 1)),
    Preferences: { SkipMatching: false, ...Object.fromEntries(sent.map(([key, value]) => [key.slice(12), value])) },
  };
}

export const ACTIONS: Record<string, (form: Form, groups: Map<string, Group>) => object> = {
  DescribeAutoScalingGroups(form, groups) {
    const names = members(form, 'AutoScalingGroupNames');
    const filters = members(form, 'Filters', '.Name').map((name, index) => ({
      key: name.replace(/^tag:/, ''),
      values: members(form, `Filters.member.${index + 1}.Values`),
    }));
    const matching = [...groups.values()]
      .filter(({ name }) => names.length === 0 || names.includes(name))
      .filter(({ options }) => filters.every(({ key, values }) => values.some((one) => one === options.tags?.[key])));
    const [items, NextToken] = page(form, matching);
    return { AutoScalingGroups: items.map(describeGroup), NextToken };
  },

  DescribeInstanceRefreshes(form, groups) {
    const [group, ids] = [groupOf(form, groups), members(form, 'InstanceRefreshIds')];
    const [items, NextToken] = page(
      form,
      group.refreshes.filter(({ id }) => ids.length === 0 || ids.includes(id)),
    );
    return { InstanceRefreshes: items.map((refresh) => describeRefresh(group, refresh)), NextToken };
  },

  DescribeLifecycleHooks(form, groups) {
    const hooks = [...groupOf(form, groups).hooks];
    const describe = ([LifecycleHookName, HeartbeatTimeout]: [string, number]): object => ({
      LifecycleHookName,
      LifecycleTransition: TERMINATING,
      HeartbeatTimeout,
    });
    return { LifecycleHooks: hooks.map(describe) };
  },

  PutLifecycleHook(form, groups) {
    const timeout = Number(form.HeartbeatTimeout ?? 3600);
    if (form.LifecycleTransition !== TERMINATING || !(timeout >= 30 && timeout <= 7200))
      throw new Fault('ValidationError', 'The stand-in takes termination hooks with a timeout of 30 to 7200.');
    groupOf(form, groups).hooks.set(form.LifecycleHookName ?? '', timeout);
    return {};
  },

  DeleteLifecycleHook(form, groups) {
    const [group, hook = ''] = [groupOf(form, groups), form.LifecycleHookName];
    if (!group.hooks.delete(hook)) throw new Fault('ValidationError', `No Lifecycle Hook found with name ${hook}`);
    for (const instance of group.instances) group.complete(instance, hook);
    return {};
  },

  StartInstanceRefresh(form, groups) {
    const group = groupOf(form, groups);
    checkPercentages(form);
    if (group.active) throw new Fault('InstanceRefreshInProgress', 'An Instance Refresh is already in progress.');
    return { InstanceRefreshId: group.start(form).id };
  },

  CancelInstanceRefresh(form, groups) {
    const group = groupOf(form, groups);
    if (!group.active) throw new Fault('ActiveInstanceRefreshNotFound', 'No in progress or pending Instance Refresh.');
    group.set('Cancelling');
    return { InstanceRefreshId: group.active.id };
  },

  RecordLifecycleActionHeartbeat(form, groups) {
    const instance = waitingInstance(form, groupOf(form, groups));
    instance.heartbeats++;
    instance.heardAt?.set(form.LifecycleHookName ?? '', Date.now());
    return {};
  },

  CompleteLifecycleAction(form, groups) {
    const group = groupOf(form, groups);
    group.complete(waitingInstance(form, group), form.LifecycleHookName ?? '');
    return {};
  },
};
