import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { PlainError } from '../../model/errors.js';
import type { Strings } from '../../model/kube/object.js';
import type { Account } from '../../model/refresh/plan.js';
import type { Dependencies } from '../restart/dependencies.js';
import type { AutoScaling } from './asg/client.js';
import type { Eks } from './nodegroup/client.js';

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

export interface AwsClients {
  aws: (account: Account) => Promise<AutoScaling>;
  eks: (account: Account) => Promise<Eks>;
}

/** What the refresh activities are built from. */
export interface RefreshDependencies extends Dependencies, AwsClients {
  flags: Dependencies['flags'] & RefreshFlags;
}

const ROLE_KEY = 'aws.awsoperator.arn';
const ROLES = resource(SECRETS, z.object({ data: z.object({ [ROLE_KEY]: z.string().optional() }).prefault({}) }));

export function requireNodeRefresh({ nodeRefresh }: RefreshFlags): void {
  if (!nodeRefresh) throw new PlainError('the worker runs without --node-refresh');
}

/** One client for each region and role. Each SDK is loaded at its first use, as it is large and warns on load. */
export function awsClients(api: Api, flags: RefreshFlags): AwsClients {
  function shared<T>(load: () => Promise<new (region?: string, role?: string) => T>): (account: Account) => Promise<T> {
    const clients = new Map<string, T>();
    return async ({ region, credentialSecret }) => {
      requireNodeRefresh(flags);
      const role = credentialSecret && (await readRole(api, credentialSecret));
      const Client = await load();
      const key = JSON.stringify([region, role]);
      const client = clients.get(key) ?? new Client(region, role);
      clients.set(key, client);
      return client;
    };
  }
  return {
    aws: shared(async () => (await import('./asg/client.js')).AutoScaling),
    eks: shared(async () => (await import('./nodegroup/client.js')).Eks),
  };
}

async function readRole(api: Api, { namespace, name }: { namespace: string; name: string }): Promise<string> {
  const role = (await api.get(ROLES, namespace, name))?.data[ROLE_KEY];
  if (!role) throw new PlainError(`there is no Secret ${namespace}/${name} with the key ${ROLE_KEY}`);
  return Buffer.from(role, 'base64').toString().trim();
}
