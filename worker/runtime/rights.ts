import pMap from 'p-map';
import { canI } from '../../kube/access.js';
import type { Api } from '../../kube/api.js';
import { REGISTER } from '../../kube/refresh/register.js';
import {
  BUDGETS,
  CONFIG_MAPS,
  CONFIGS,
  DEPLOYMENTS,
  EVENTS,
  HISTORIES,
  LEASES,
  MOUNT_STATUSES,
  NAMESPACES,
  NODES,
  PODS,
  PROVIDER_CLASSES,
  RECORDS,
  SECRETS,
  STAGED_CHANGES,
  VOLUME_ATTACHMENTS,
  WEBHOOK_CONFIGURATIONS,
  WORKLOADS,
  type Endpoint,
} from '../../kube/resources.js';
import { groupBy } from '../../model/collections.js';
import { PlainError } from '../../model/errors.js';
import { enumerate } from '../../model/text.js';
import { CERTIFICATE_SECRET } from '../admission/certificate-secret.js';
import { registrationName, reportsHealth, servesWebhook, type WorkerFlags } from '../options.js';

const READ = ['get', 'list', 'watch'];

interface Need {
  at: Endpoint;
  verbs: string[];
  namespaces?: string[];
  name?: string;
}

function needs({
  watchSecrets,
  watchCsiSecrets,
  leaderElect,
  dryRun,
  nodeRefresh,
  systemNamespace,
}: WorkerFlags): Need[] {
  const watched = [
    CONFIGS,
    NAMESPACES,
    NODES,
    PODS,
    BUDGETS,
    ...WORKLOADS,
    CONFIG_MAPS,
    ...(watchSecrets ? [SECRETS] : []),
    ...(watchCsiSecrets ? [PROVIDER_CLASSES, MOUNT_STATUSES] : []),
  ];
  const restarting = [
    { at: { ...PODS, plural: 'pods/eviction' }, verbs: ['create'] },
    { at: PODS, verbs: ['patch', 'delete'] },
    { at: DEPLOYMENTS, verbs: ['patch'] },
  ];
  const refreshing = [
    { at: NODES, verbs: ['patch'] },
    { at: VOLUME_ATTACHMENTS, verbs: ['list'] },
    { at: CONFIG_MAPS, verbs: ['get', 'patch'], namespaces: [systemNamespace], name: REGISTER },
  ];
  return [
    ...watched.map((at) => ({ at, verbs: READ })),
    { at: HISTORIES, verbs: [...READ, 'create', 'update', 'delete'] },
    { at: RECORDS, verbs: [...READ, 'create', 'update'] },
    { at: STAGED_CHANGES, verbs: [...READ, 'create', 'update', 'delete'] },
    { at: EVENTS, verbs: ['create'] },
    ...(dryRun ? [] : restarting),
    ...(nodeRefresh ? refreshing : []),
    ...(leaderElect ? [{ at: LEASES, verbs: ['get', 'create', 'update'], namespaces: [systemNamespace] }] : []),
  ];
}

function webhookNeeds(flags: WorkerFlags): Need[] {
  if (!servesWebhook(flags)) return [];
  const namespaces = [flags.systemNamespace];
  return [
    { at: CONFIG_MAPS, verbs: ['create', 'patch', 'delete'] },
    { at: WEBHOOK_CONFIGURATIONS, verbs: ['get', 'create', 'patch'], name: registrationName(flags) },
    { at: SECRETS, verbs: ['create'], namespaces },
    { at: SECRETS, verbs: ['get', 'patch'], namespaces, name: CERTIFICATE_SECRET },
  ];
}

/** Names every missing right at start-up, and not the first of them in the middle of a rollout. */
export async function checkRights(api: Api, flags: WorkerFlags): Promise<void> {
  const scopes = flags.namespaces.length > 0 ? flags.namespaces : [''];
  const reporting: Need[] = reportsHealth(flags) ? [{ at: CONFIG_MAPS, verbs: ['patch'] }] : [];
  const checks = [...needs(flags), ...webhookNeeds(flags), ...reporting].flatMap(
    ({ at, verbs, name, namespaces = at.namespaced ? scopes : [''] }) =>
      namespaces.flatMap((namespace) => verbs.map((verb) => ({ at, verb, namespace, name }))),
  );
  const allowed = await pMap(checks, ({ at, verb, namespace, name }) => canI(api, verb, at, namespace, name), {
    concurrency: 8,
  });
  const denied = checks.filter((_, index) => !allowed[index]);
  if (denied.length === 0) return;
  const groups = groupBy(denied, ({ at, namespace }) => at.plural + (namespace && ` in ${namespace}`));
  const list = [...groups].map(([what, group]) => `${group.map(({ verb }) => verb).join('/')} ${what}`);
  const values = [
    ...(servesWebhook(flags) ? ['versionedConfig.enabled'] : []),
    ...(reportsHealth(flags) ? ['reportHealth.enabled'] : []),
    ...(flags.nodeRefresh ? ['nodeRefresh.enabled'] : []),
  ];
  const roles = values.length > 0 ? `of the chart with ${enumerate(values)}` : 'in deploy/install.yaml';
  throw new PlainError(`The worker is forbidden to ${enumerate(list, 8)}. Grant it the roles ${roles}.`);
}

/** Whether the cluster has this optional kind, and the worker may watch it. */
export async function canWatch(api: Api, at: Endpoint, { namespaces }: WorkerFlags): Promise<boolean> {
  if (!(await api.discovery.find(at.apiVersion, at.kind))) return false;
  const scopes = namespaces.length > 0 ? namespaces : [''];
  const checks = scopes.flatMap((namespace) => READ.map((verb) => ({ verb, namespace })));
  return (await pMap(checks, ({ verb, namespace }) => canI(api, verb, at, namespace), { concurrency: 8 })).every(
    Boolean,
  );
}
