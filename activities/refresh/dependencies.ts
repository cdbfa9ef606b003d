import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import type { Cache } from '../../kube/cache.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { PlainError } from '../../model/errors.js';
import type { Strings } from '../../model/kube/object.js';
import type { Account } from '../../model/refresh/plan.js';
import type { Meter } from '../meter.js';
import type { AutoScaling } from './aws.js';

/** The worker's flags. */
export interface RefreshFlags {
  nodeRefresh: boolean;
  awsPollInterval: number;
  refreshCooldown: number;
  drainHook?: string;
  drainTimeout: number;
  drainTag?: Strings;
  joinTimeout: number;
}

/** What the refresh activities are built from. */
export interface RefreshDependencies {
  api: Api;
  cache: Cache;
  systemNamespace: string;
  meter: Meter;
  flags: RefreshFlags;
  aws: (account: Account) => Promise<AutoScaling>;
}

const ROLE_KEY = 'aws.awsoperator.arn';
const ROLES = resource(SECRETS, z.object({ data: z.object({ [ROLE_KEY]: z.string().optional() }).prefault({}) }));

/** One client for each region and role. The SDK is loaded at the first use, as it is large and warns on load. */
export function awsClients(api: Api, { nodeRefresh }: RefreshFlags): RefreshDependencies['aws'] {
  const clients = new Map<string, AutoScaling>();
  return async ({ region, credentialSecret }) => {
    if (!nodeRefresh) throw new PlainError('the worker runs without --node-refresh');
    const role = credentialSecret && (await readRole(api, credentialSecret));
    const { AutoScaling } = await import('./aws.js');
    const key = JSON.stringify([region, role]);
    const client = clients.get(key) ?? new AutoScaling(region, role);
    clients.set(key, client);
    return client;
  };
}

async function readRole(api: Api, { namespace, name }: { namespace: string; name: string }): Promise<string> {
  const role = (await api.get(ROLES, namespace, name))?.data[ROLE_KEY];
  if (!role) throw new PlainError(`there is no Secret ${namespace}/${name} with the key ${ROLE_KEY}`);
  return Buffer.from(role, 'base64').toString().trim();
}
