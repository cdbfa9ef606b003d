import { uniqBy } from 'es-toolkit';
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { KubeError } from '../../kube/errors.js';
import { PODS, resource, WORKLOADS, type Endpoint } from '../../kube/resources.js';
import { isLive, RELEASED } from '../../model/kube/pod.js';
import { workloadKey, type WorkloadRef } from '../../model/workload/workload.js';

interface Replicas {
  ready: number;
  desired: number;
}

const count = z.number().optional().catch(undefined);
const replicasSchema = z
  .object({
    metadata: z.object({ namespace: z.string(), name: z.string() }),
    spec: z.object({ replicas: count }).prefault({}),
    status: z.object({ readyReplicas: count, numberReady: count, desiredNumberScheduled: count }).prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    ...metadata,
    ready: status.readyReplicas ?? status.numberReady ?? 0,
    desired: spec.replicas ?? status.desiredNumberScheduled,
  }));

/** A listing does without them, rather than fail. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof KubeError)) throw error;
}

/** By their keys, what the workloads of these kinds say of their pods. It costs one list for each kind. */
export async function countReadyPods(
  api: Api,
  namespace: string,
  workloads: readonly WorkloadRef[],
): Promise<Map<string, Replicas>> {
  const counts = new Map<string, Replicas>();
  const countKind = async ({ apiVersion, kind }: WorkloadRef): Promise<void> => {
    const at: Endpoint | undefined =
      WORKLOADS.find((one) => one.apiVersion === apiVersion && one.kind === kind) ??
      (await api.discovery.find(apiVersion, kind).catch(unlessRefused));
    const listed = at && (await api.list(resource(at, replicasSchema), namespace).catch(unlessRefused));
    for (const { ready, desired, ...named } of listed ?? [])
      if (desired !== undefined) counts.set(workloadKey({ ...named, kind }), { ready, desired });
  };
  if (workloads.length === 0) return counts;
  const [released = []] = await Promise.all([
    api.list(PODS, namespace, [{ key: RELEASED, operator: 'Exists', values: [] }]).catch(unlessRefused),
    ...uniqBy(workloads, ({ apiVersion, kind }) => `${apiVersion} ${kind}`).map(countKind),
  ]);
  // A Deployment does not count the old pod that serves beside its extra one.
  for (const { owner, namespace } of released.filter((pod) => isLive(pod) && pod.readySince !== undefined)) {
    const replicas = owner && counts.get(workloadKey({ ...owner, namespace }));
    if (replicas) replicas.ready++;
  }
  return counts;
}
