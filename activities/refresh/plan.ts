import pMap from 'p-map';
import { NODES } from '../../kube/resources.js';
import { describeIssues, PlainError } from '../../model/errors.js';
import { nameOf, type Strings } from '../../model/object.js';
import { clusterOfMaster, inRefreshOrder, instanceOf, warningsAbout } from '../../model/refresh/group.js';
import type { Account, PlannedGroup, RefreshPlan } from '../../model/refresh/plan.js';
import {
  CLUSTER_TAG,
  DEFAULT_MIN_HEALTHY,
  parseTags,
  refreshSettingsSchema,
  tagsOf,
  type RefreshRequest,
  type RefreshSettings,
} from '../../model/refresh/request.js';
import { cooldownEnd, isActive } from '../../model/refresh/rules.js';
import { describeTime } from '../../model/text.js';
import { refreshables } from './subject.js';
import type { RefreshTools } from './tools.js';

interface Scope {
  account: Account;
  filter: { name: string } | { tags: Strings };
  /** What the resource's own annotations say. */
  settings?: RefreshSettings;
}

/** Finds a request's groups and puts them in order. It changes nothing. */
export async function planRefresh(tools: RefreshTools, request: RefreshRequest): Promise<RefreshPlan> {
  const { flags, cache } = tools;
  const { account, filter, settings: annotated } = await scopeOf(tools, request);
  const settings = refreshSettingsSchema.safeParse({ ...annotated, ...request.settings });
  if (settings.error) throw new PlainError(describeIssues(settings.error).join('; '));
  const { minHealthy = DEFAULT_MIN_HEALTHY, drainHook = flags.drainHook, ...rest } = settings.data;

  if (drainHook && !cache.scopes.includes(''))
    throw new PlainError('a worker that is limited to some namespaces cannot drain nodes');

  const aws = await tools.aws(account);
  const found = inRefreshOrder(await aws.groups(filter));
  if (found.length === 0) throw new PlainError(`no Auto Scaling group ${describeFilter(filter)}`);
  const nodes = new Set(cache.of(NODES).list().map(instanceOf));
  const planned = await pMap(
    found,
    async (group) => {
      const hasNodes = group.instances.some(({ id }) => nodes.has(id));
      const hooks = hasNodes || drainHook ? await aws.terminationHooks(group.name) : [];
      const refreshes = await aws.refreshes(group.name);
      const end = cooldownEnd(refreshes, flags.refreshCooldown, Date.now());
      const entry: PlannedGroup = {
        name: group.name,
        masterOf: clusterOfMaster(group),
        instances: group.instances.length,
        drainHook: hooks.find((hook) => hook === drainHook),
        cooldownUntil: end === undefined ? undefined : describeTime(end),
        busyWith: refreshes.find(isActive)?.id,
      };
      return { entry, warnings: warningsAbout(group, { hasNodes, wanted: drainHook, hooks }) };
    },
    // The whole account shares one allowance of requests.
    { concurrency: 2 },
  );
  return {
    account,
    groups: planned.map(({ entry }) => entry),
    preferences: {
      MinHealthyPercentage: minHealthy,
      MaxHealthyPercentage: rest.maxHealthy,
      InstanceWarmup: rest.warmup,
      SkipMatching: rest.skipMatching,
    },
    drainTimeout: rest.drainTimeout ?? flags.drainTimeout,
    pollInterval: flags.awsPollInterval,
    warnings: planned.flatMap(({ warnings }) => warnings),
  };
}

async function scopeOf({ api }: RefreshTools, { target, region }: RefreshRequest): Promise<Scope> {
  const { kind, namespace, name } = target;
  if (kind === 'asg') return { account: { region }, filter: { name } };
  if (kind === 'tag') return { account: { region }, filter: { tags: parseTags(name) } };

  const subject = await api.get(refreshables(kind), namespace, name);
  if (!subject) throw new PlainError(`there is no ${nameOf(target)} in namespace ${namespace}`);
  if (subject.wishes.problems.length > 0) throw new PlainError(subject.wishes.problems.join('; '));
  const tags = tagsOf(kind, subject);
  const clusterName = tags[CLUSTER_TAG] ?? '';
  const cluster = await api.get(refreshables('awscluster'), namespace, clusterName);
  if (!cluster?.region)
    throw new PlainError(`there is no awscluster/${clusterName} with a spec.provider.region in namespace ${namespace}`);
  const secret = cluster.credentialSecret;
  const credentialSecret = secret.name ? { name: secret.name, namespace: secret.namespace || namespace } : undefined;
  return { account: { region: cluster.region, credentialSecret }, filter: { tags }, settings: subject.wishes.settings };
}

function describeFilter(filter: Scope['filter']): string {
  if ('name' in filter) return `is named ${filter.name}`;
  const tags = Object.entries(filter.tags).map(([key, value]) => `${key}=${value}`);
  return `is tagged ${tags.join(' and ')}`;
}
