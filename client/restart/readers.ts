import { randomBytes } from 'node:crypto';
import type { Api, Reader } from '../../kube/api.js';
import { hasCode, ignore } from '../../kube/errors.js';
import {
  ARGO_ROLLOUTS,
  CONFIGS,
  NAMESPACES,
  PODS,
  RECORDS,
  sourcesOf,
  WORKLOADS,
  type Resource,
} from '../../kube/resources.js';
import { consumersAmong, distinctWorkloads } from '../../kube/restart/consumers.js';
import type { Readers } from '../../kube/restart/readers.js';
import { readWorkerInfo, WORKER_INFO } from '../../kube/worker-info.js';
import { PlainError } from '../../model/errors.js';
import type { WebhookState } from '../../model/inspect/webhook.js';
import { selects } from '../../model/kube/labels.js';
import type { Named } from '../../model/kube/object.js';
import { isReplaceable } from '../../model/kube/pod.js';
import type { SourceId } from '../../model/kube/reference.js';
import { workloadOf } from '../../model/restart/record/record.js';
import { DEFAULT_TIMING, type Timing } from '../../model/restart/step.js';
import { Digester } from '../../model/source/source.js';
import type { WorkloadRef } from '../../model/workload/workload.js';

export interface ClientReaders extends Readers {
  timing: Timing;
  /** Those that the worker watches. Empty for all. */
  namespaces: string[];
  /** Unknown where the worker's word cannot be read. */
  webhook?: WebhookState | 'off';
}

/** A throwaway key will do, as these digests are compared only with one another. */
export const digester = new Digester(randomBytes(32));

/** Reads the cluster as the worker does, with no more than a namespace's rights. */
export async function clientReaders(api: Api, systemNamespace: string, ownNamespace: string): Promise<ClientReaders> {
  const info = await readWorkerInfo(api, systemNamespace, ownNamespace);
  const published = (error: unknown): unknown[] => {
    if (!hasCode(error, 403)) throw error;
    if (info) return info.configs;
    throw new PlainError(
      `You may not list AutoApplyConfigs, and there is no copy that you may read in configmap/${WORKER_INFO} in ` +
        `${systemNamespace}. A worker writes it. To read it, you need the role edit in ${ownNamespace} (name another ` +
        `namespace with -n), or a group in the chart's userRoles.policyReaders.`,
    );
  };
  const reader: Reader = {
    discovery: api.discovery,
    get: (kind, namespace, name) => {
      const read = api.get(kind, namespace, name);
      return kind.kind === NAMESPACES.kind ? read.catch(ignore(403)) : read;
    },
    list: <T extends Named>(kind: Resource<T>, namespace: string, selector?: Parameters<Reader['list']>[2]) => {
      const read = api.list(kind, namespace, selector);
      return kind.kind === CONFIGS.kind ? read.catch((error: unknown) => published(error) as T[]) : read;
    },
  };
  return {
    reader,
    systemNamespace,
    sources: sourcesOf(digester, { watchSecrets: true, watchCsiSecrets: true }),
    watched: info?.watched,
    namespaces: info?.namespaces ?? [],
    webhook: info && (info.webhook ?? 'off'),
    timing: { ...DEFAULT_TIMING, minReady: info?.minReady ?? DEFAULT_TIMING.minReady },
  };
}

export function whyOutOfSight({ namespaces }: ClientReaders, namespace: string): string | undefined {
  if (namespaces.length === 0 || namespaces.includes(namespace)) return undefined;
  return `The namespace ${namespace} is not among the worker's --namespaces, so edits in it restart nothing.`;
}

const LISTED: Resource<Named>[] = [PODS, RECORDS, ...WORKLOADS];

/** For one look at many workloads: it asks for nothing twice, and for each of the numerous kinds once a namespace. */
export function readingOnce(readers: ClientReaders): ClientReaders {
  const { reader } = readers;
  const answers = new Map<string, Promise<unknown>>();
  const once = <T>(key: string, read: () => Promise<T>): Promise<T> =>
    (answers.get(key) ?? answers.set(key, read()).get(key)) as Promise<T>;
  const all = <T extends Named>(kind: Resource<T>, namespace: string): Promise<T[]> =>
    once(`${kind.plural}/${namespace}`, () => reader.list(kind, namespace));
  const remembering: Reader = {
    discovery: reader.discovery,
    get: async (kind, namespace, name) =>
      LISTED.includes(kind)
        ? (await all(kind, namespace)).find((one) => one.name === name)
        : once(`${kind.plural}/${namespace}/${name}`, () => reader.get(kind, namespace, name)),
    list: async (kind, namespace, selector = []) =>
      (await all(kind, namespace)).filter(({ labels }) => selects(selector, labels)),
  };
  return { ...readers, reader: remembering };
}

/** A workload may have no pod for a moment, so its template and its record are asked too. */
export async function consumersOf(
  { reader }: Pick<Readers, 'reader'>,
  namespace: string,
  id: SourceId,
): Promise<WorkloadRef[]> {
  const pods = (await reader.list(PODS, namespace)).filter(isReplaceable);
  const builtIn = await Promise.all(WORKLOADS.map((kind) => reader.list(kind, namespace)));
  const rollouts = await reader.list(ARGO_ROLLOUTS, namespace).catch(ignore(403, 404));
  const workloads = [...builtIn.flat(), ...(rollouts ?? [])];
  const records = await reader.list(RECORDS, namespace);
  return distinctWorkloads([
    ...(await consumersAmong(reader, pods, id)).map(({ workload }) => workload),
    ...workloads.filter(
      ({ kind, owner, reads }) => !(kind === 'ReplicaSet' && owner) && reads.some(({ source }) => source === id),
    ),
    ...records.filter(({ status }) => status?.sources?.includes(id)).map(workloadOf),
  ]);
}
