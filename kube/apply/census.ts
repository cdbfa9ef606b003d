import { uniqBy } from 'es-toolkit/array/uniqBy';
import pMap from 'p-map';
import { z } from 'zod';
import { needsOf, type Needs } from '../../model/apply/needs.js';
import { parseResident, type Resident } from '../../model/apply/resident.js';
import type { Identity } from '../../model/apply/result.js';
import { groupOf, listOf } from '../../model/kube/object.js';
import type { Api } from '../api.js';
import { hasCode, ignore } from '../errors.js';
import { ARGO_ROLLOUTS, endpoint, groupPath, PODS, WORKLOADS, type Endpoint, type Resource } from '../resources.js';

export interface User extends Resident {
  needs: Needs;
}

const RUN_PODS = [
  PODS,
  ...WORKLOADS,
  endpoint('batch/v1', 'Job', 'jobs'),
  endpoint('batch/v1', 'CronJob', 'cronjobs'),
  endpoint('v1', 'ReplicationController', 'replicationcontrollers'),
];

const groupsSchema = z.object({
  groups: listOf(z.object({ versions: listOf(z.object({ groupVersion: z.string() })) })),
});
const kindsSchema = z.object({
  resources: listOf(
    z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean(), verbs: listOf(z.string()) }),
  ),
});

function residents(at: Endpoint): Resource<Resident> {
  return { ...at, metadataOnly: true, parse: (raw) => parseResident(at, raw) };
}

function users(at: Endpoint): Resource<User> {
  const parse = (raw: unknown): User => {
    const resident = parseResident(at, raw);
    return { ...resident, needs: needsOf(resident, raw) };
  };
  return { ...at, parse };
}

/** Reads what is around an object that is to be deleted. What the applier may not read, the worker reads for it. */
export class Census {
  constructor(
    private readonly applier: Api,
    private readonly worker: Api,
  ) {}

  /** `unknown` when nobody may read it, or there is no telling where it is served. */
  async find({ apiVersion, kind, namespace, name }: Identity): Promise<Resident | 'unknown' | undefined> {
    const at = await this.applier.discovery.find(apiVersion, kind);
    if (!at || (at.namespaced && !namespace)) return 'unknown';
    const found = await this.read(async (api) => ({ one: await api.get(residents(at), namespace, name) })).catch(
      ignore(403),
    );
    return found ? found.one : 'unknown';
  }

  /** The namespace '' stands for all of them. */
  ofKind(at: Endpoint, namespace: string): Promise<Resident[]> {
    return this.read((api) => api.list(residents(at), namespace));
  }

  /** The pods of a namespace, and all that has a template for them. */
  async users(namespace: string): Promise<User[]> {
    const argo = await this.applier.discovery.find(ARGO_ROLLOUTS.apiVersion, ARGO_ROLLOUTS.kind);
    const lists = [...RUN_PODS, ...(argo ? [argo] : [])].map((at) =>
      this.usersOfKind(at, namespace).catch(ignore(404)),
    );
    return (await Promise.all(lists)).flatMap((list) => list ?? []);
  }

  usersOfKind(at: Endpoint, namespace: string): Promise<User[]> {
    return this.read((api) => api.list(users(at), namespace));
  }

  /** All that the deletion of a namespace deletes. */
  async contents(namespace: string): Promise<Resident[]> {
    const kinds = await this.namespacedKinds();
    const lists = await pMap(kinds, (at) => this.ofKind(at, namespace).catch(ignore(404)), { concurrency: 8 });
    return lists.flatMap((list) => list ?? []);
  }

  /** Every version of a group is asked, since the preferred one need not have all its kinds. */
  private async namespacedKinds(): Promise<Endpoint[]> {
    const get = (path: string): Promise<unknown> => this.applier.transport.json({ method: 'GET', path });
    const { groups } = groupsSchema.parse(await get('/apis'));
    const apiVersions = ['v1', ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
    const kindsOf = async (apiVersion: string): Promise<Endpoint[]> =>
      kindsSchema
        .parse((await get(groupPath(apiVersion)).catch(ignore(404))) ?? {})
        .resources.filter(({ namespaced, verbs }) => namespaced && verbs.includes('list') && verbs.includes('delete'))
        .map(({ kind, name }) => endpoint(apiVersion, kind, name));
    const served = (await pMap(apiVersions, kindsOf, { concurrency: 8 })).flat();
    return uniqBy(served, ({ apiVersion, kind }) => `${groupOf(apiVersion)}/${kind}`);
  }

  /** If neither may, the applier's refusal is the one to mend. */
  private async read<T>(ask: (api: Api) => Promise<T>): Promise<T> {
    try {
      return await ask(this.applier);
    } catch (refusal) {
      if (!hasCode(refusal, 403) || this.applier === this.worker) throw refusal;
      return ask(this.worker).catch((error: unknown) => {
        throw hasCode(error, 403) ? refusal : error;
      });
    }
  }
}
