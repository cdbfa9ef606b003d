import pMap from 'p-map';
import { liveNodes } from '../../../kube/refresh/nodes.js';
import { refreshables } from '../../../kube/refresh/refreshables.js';
import { describeIssues, PlainError } from '../../../model/errors.js';
import { nameOf, type Strings } from '../../../model/kube/object.js';
import { clusterOfMaster, inRefreshOrder, OWN_HOOK, warningsAbout, type Group } from '../../../model/refresh/group.js';
import { isOfThisCluster, nodesOf, type Nodes } from '../../../model/refresh/joining.js';
import { whyNotForAutoScaling } from '../../../model/refresh/nodegroup.js';
import type { Account, PlannedGroup } from '../../../model/refresh/plan.js';
import {
  CLUSTER_TAG,
  isRefreshable,
  parseTags,
  refreshSettingsSchema,
  tagsOf,
  type RefreshRequest,
  type RefreshSettings,
} from '../../../model/refresh/request.js';
import { cooldownEnd, isActive, preferencesFor } from '../../../model/refresh/rules.js';
import { describeTime } from '../../../model/text.js';
import type { RefreshDependencies } from '../dependencies.js';
import type { Found } from '../provider.js';
import { requireAllPods, warningsAboutNodes } from '../risks.js';
import type { AutoScaling } from './client.js';

interface Scope {
  account: Account;
  filter: { name: string } | { tags: Strings };
  /** What the resource's own annotations say. */
  settings?: RefreshSettings;
}

export async function findGroups(deps: RefreshDependencies, request: RefreshRequest): Promise<Found> {
  const { account, filter, settings: annotated } = await scopeOf(deps, request);
  const settings = refreshSettingsSchema.safeParse({ ...annotated, ...request.settings });
  if (settings.error) throw new PlainError(describeIssues(settings.error).join('; '));

  const aws = await deps.aws(account);
  const found = inRefreshOrder(await aws.groups(filter));
  if (found.length === 0) throw new PlainError(`no Auto Scaling group ${describeFilter(filter)}`);
  const refusal = whyNotForAutoScaling(found);
  if (refusal) throw new PlainError(refusal);
  const nodes = await liveNodes(deps.live);
  // The whole account shares one allowance of requests.
  const planned = await pMap(found, (group) => planGroup(deps, aws, group, found, nodes, settings.data), {
    concurrency: 2,
  });
  const warnings = planned.flatMap((one) => one.warnings);
  return { account, settings: settings.data, groups: planned.map(({ entry }) => entry), warnings };
}

async function planGroup(
  deps: RefreshDependencies,
  aws: AutoScaling,
  group: Group,
  others: Group[],
  nodes: Nodes,
  settings: RefreshSettings,
): Promise<{ entry: PlannedGroup; warnings: string[] }> {
  const { name, instances } = group;
  const { drain = true, drainHook: wanted = deps.flags.drainHook, warmup } = settings;
  const isOurs = isOfThisCluster(group, others, nodes);
  const hooks = drain && (isOurs || wanted) ? await aws.terminationHooks(name) : [];
  const hook = hooks.find((one) => one === wanted) ?? (drain && isOurs ? OWN_HOOK : undefined);
  if (hook !== undefined) requireAllPods(deps, '. With --no-drain, AWS terminates them under their pods');

  const refreshes = await aws.refreshes(name);
  const end = cooldownEnd(refreshes, deps.flags.refreshCooldown, Date.now());
  const entry: PlannedGroup = {
    name,
    masterOf: clusterOfMaster(group),
    instances: instances.length,
    drainHook: hook,
    preferences: preferencesFor(settings, group),
    cooldownUntil: end === undefined ? undefined : describeTime(end),
    busyWith: refreshes.find(isActive)?.id,
  };
  const lacksNamed = settings.drainHook !== undefined && hook === OWN_HOOK;
  const warnings = [
    ...(lacksNamed ? [`${name} has no termination lifecycle hook ${wanted ?? ''}, so it gets ${OWN_HOOK}.`] : []),
    ...warningsAbout(group, { hasNodes: isOurs, hook, hooks, warmup }),
    ...(await warningsAboutNodes(deps, name, nodesOf(instances, nodes), hook !== undefined)),
  ];
  return { entry, warnings };
}

async function scopeOf({ api }: RefreshDependencies, { target, region }: RefreshRequest): Promise<Scope> {
  const { kind, namespace, name } = target;
  if (kind === 'tag') return { account: { region }, filter: { tags: parseTags(name) } };
  if (!isRefreshable(kind)) return { account: { region }, filter: { name } };

  const object = await api.get(refreshables(kind), namespace, name);
  if (!object) throw new PlainError(`there is no ${nameOf(target)} in namespace ${namespace}`);
  if (object.wishes.problems.length > 0) throw new PlainError(object.wishes.problems.join('; '));
  const tags = tagsOf(kind, object);
  const clusterName = tags[CLUSTER_TAG] ?? '';
  const cluster = await api.get(refreshables('awscluster'), namespace, clusterName);
  if (!cluster?.region)
    throw new PlainError(`there is no awscluster/${clusterName} with a spec.provider.region in namespace ${namespace}`);
  const secret = cluster.credentialSecret;
  const credentialSecret = secret.name ? { name: secret.name, namespace: secret.namespace || namespace } : undefined;
  return { account: { region: cluster.region, credentialSecret }, filter: { tags }, settings: object.wishes.settings };
}

function describeFilter(filter: Scope['filter']): string {
  if ('name' in filter) return `is named ${filter.name}`;
  const tags = Object.entries(filter.tags).map(([key, value]) => `${key}=${value}`);
  return `is tagged ${tags.join(' and ')}`;
}
