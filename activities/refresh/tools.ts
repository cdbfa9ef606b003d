import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import type { Cache } from '../../kube/cache.js';
import { KubeError } from '../../kube/errors.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { PlainError } from '../../model/errors.js';
import type { Account } from '../../model/refresh/plan.js';
import type { State } from '../../model/status.js';
import type { Meter } from '../meter.js';
import { AwsError } from './aws-error.js';
import type { AutoScaling } from './aws.js';

/** The worker's flags. */
export interface RefreshFlags {
  nodeRefresh: boolean;
  awsPollInterval: number;
  refreshCooldown: number;
  drainHook?: string;
  drainTimeout: number;
}

/** What the refresh activities are built from. */
export interface RefreshTools {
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
export function awsClients(api: Api, { nodeRefresh }: RefreshFlags): RefreshTools['aws'] {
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

/** What an error means for a request. Once a refresh runs, nothing but AWS's word on it may end the request. */
export function troubleOf(error: unknown, isRunning = false): { state: State } {
  if (!(error instanceof PlainError)) throw error;
  const isAws = error instanceof AwsError;
  if ((isAws || error instanceof KubeError) && error.isTransient)
    return {
      state: { reason: isAws ? 'AwsUnavailable' : 'ApiUnavailable', message: `Trying again: ${error.message}.` },
    };
  return isRunning
    ? { state: { reason: 'Refused', message: `The refresh goes on, but cannot be followed: ${error.message}.` } }
    : { state: { reason: 'Rejected', message: `Cannot refresh: ${error.message}.` } };
}
