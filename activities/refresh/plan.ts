import pMap from 'p-map';
import { cachedNodes } from '../../kube/refresh/nodes.js';
import { refreshables } from '../../kube/refresh/refreshables.js';
import { describeIssues, PlainError } from '../../model/errors.js';
import { nameOf, type Strings } from '../../model/kube/object.js';
import { clusterOfMaster, inRefreshOrder, warningsAbout } from '../../model/refresh/group.js';
import { hasNodes } from '../../model/refresh/joining.js';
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
import { cooldownEnd, isActive, preferencesFor } from '../../model/refresh/rules.js';
import { describeTime } from '../../model/text.js';
import type { RefreshDependencies } from './dependencies.js';

interface Scope {
  account: Account;
  filter: { name: string } | { tags: Strings };
  /** What the resource's own annotations say. */
  settings?: RefreshSettings;
}

/** Finds a request's groups and puts them in order. It changes nothing. */
export async function planRefresh(deps: RefreshDependencies, request: RefreshRequest): Promise<RefreshPlan> {
  const { flags, cache } = deps;
  const { account, filter, settings: annotated } = await scopeOf(deps, request);
  const settings = refreshSettingsSchema.safeParse({ ...annotated, ...request.settings });
  if (settings.error) throw new PlainError(describeIssues(settings.error).join('; '));
  const { minHealthy = DEFAULT_MIN_HEALTHY, drainHook = flags.drainHook, warmup, ...rest } = settings.data;

  if (drainHook && !cache.scopes.includes(''))
    throw new PlainError('a worker that is limited to some namespaces cannot drain nodes');

  const aws = await deps.aws(account);
  const found = inRefreshOrder(await aws.groups(filter));
  if (found.length === 0) throw new PlainError(`no Auto Scaling group ${describeFilter(filter)}`);
  const nodes = cachedNodes(cache);
  const planned = await pMap(
    found,
    async (group) => {
      const isOurs = hasNodes(group, nodes);
      const hooks = isOurs || drainHook ? await aws.terminationHooks(group.name) : [];
      const refreshes = await aws.refreshes(group.name);
      const end = cooldownEnd(refreshes, flags.refreshCooldown, Date.now());
      const entry: PlannedGroup = {
        name: group.name,
        masterOf: clusterOfMaster(group),
        instances: group.instances.length,
        drainHook: hooks.find((hook) => hook === drainHook),
        preferences: preferencesFor(settings.data, group),
        cooldownUntil: end === undefined ? undefined : describeTime(end),
        busyWith: refreshes.find(isActive)?.id,
      };
      return { entry, warnings: warningsAbout(group, { hasNodes: isOurs, wanted: drainHook, hooks, warmup }) };
    },
    // The whole account shares one allowance of requests.
    { concurrency: 2 },
  );
  return {
    account,
    groups: planned.map(({ entry }) => entry),
    preferences: { ...preferencesFor(settings.data, {}), MinHealthyPercentage: minHealthy },
    drainTimeout: rest.drainTimeout ?? flags.drainTimeout,
    joinTimeout: rest.joinTimeout,
    pollInterval: flags.awsPollInterval,
    warnings: planned.flatMap(({ warnings }) => warnings),
  };
}

async function scopeOf({ api }: RefreshDependencies, { target, region }: RefreshRequest): Promise<Scope> {
  const { kind, namespace, name } = target;
  if (kind === 'asg') return { account: { region }, filter: { name } };
  if (kind === 'tag') return { account: { region }, filter: { tags: parseTags(name) } };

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
