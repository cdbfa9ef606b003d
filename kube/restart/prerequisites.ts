import { memoize } from 'es-toolkit';
import { volumeSchema } from '../../model/kube/claim.js';
import { nameOf, type Named } from '../../model/kube/object.js';
import type { Needs, Pod } from '../../model/kube/pod.js';
import { quotaSchema } from '../../model/kube/quota.js';
import type { Prerequisites } from '../../model/restart/strategies/replacement.js';
import { ignore } from '../errors.js';
import { CLAIMS, endpoint, metadataOf, NODES, resource, type Resource } from '../resources.js';
import type { ClusterContext } from './context.js';

const QUOTAS = resource(endpoint('v1', 'ResourceQuota', 'resourcequotas'), quotaSchema);
const VOLUMES = resource(endpoint('v1', 'PersistentVolume', 'persistentvolumes', false), volumeSchema);
const SERVICE_ACCOUNTS = metadataOf(endpoint('v1', 'ServiceAccount', 'serviceaccounts'));
const PRIORITY_CLASSES = metadataOf(endpoint('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses', false));
const RUNTIME_CLASSES = metadataOf(endpoint('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses', false));

/** Gives a function that reads what a pod of this namespace needs. Pods that need the same share the reads. */
export function prerequisitesIn(
  { live, cache }: ClusterContext,
  namespace: string,
): (pod: Pod) => Promise<Prerequisites> {
  const quotas = memoize(async () => (await live.list(QUOTAS, namespace).catch(ignore(403))) ?? []);
  const find = <T extends Named>(kind: Resource<T>, name: string): Promise<T | undefined> =>
    live.get(kind, namespace, name).catch(ignore(403));

  async function absent(kind: Resource<Named>, name: string | undefined): Promise<string[]> {
    if (name === undefined) return [];
    const isGone = await live.get(kind, namespace, name).then((found) => !found, ignore(403));
    return isGone ? [nameOf({ kind: kind.kind, name })] : [];
  }

  const read = memoize(
    async ({ claims: names, serviceAccount, priorityClass, runtimeClass }: Needs): Promise<Prerequisites> => {
      const claims = (await Promise.all(names.map((name) => find(CLAIMS, name)))).filter((one) => one !== undefined);
      const volumes = await Promise.all(claims.flatMap(({ volume }) => (volume ? find(VOLUMES, volume) : [])));
      const missing = await Promise.all([
        // Kubernetes puts the default account back.
        absent(SERVICE_ACCOUNTS, serviceAccount === 'default' ? undefined : serviceAccount),
        absent(PRIORITY_CLASSES, priorityClass),
        absent(RUNTIME_CLASSES, runtimeClass),
      ]);
      return {
        claims,
        volumeNodes: volumes.flatMap((volume) => (volume?.nodeTerms ? [volume.nodeTerms] : [])),
        missing: missing.flat(),
        quotas: await quotas(),
        nodes: cache.of(NODES).list(),
      };
    },
    { getCacheKey: (needs: Needs) => JSON.stringify({ ...needs, placement: undefined }) },
  );
  return ({ needs }) => read(needs);
}
