/** The only writes to a workload. They start its own rolling update, and slow it down. */
import type { Api } from '../../kube/api.js';
import { WORKLOADS, type Endpoint } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { TEMPLATE_ANNOTATION } from '../../model/kube/pod.js';
import type { MinReadyChange } from '../../model/restart/strategies/min-ready.js';
import { RAISED_ANNOTATION, type Workload } from '../../model/workload/workload.js';

/** Applying without the annotation removes it. The UID keeps the request from reaching a successor. */
export async function annotateTemplate(api: Api, workload: Workload, value: string | undefined): Promise<void> {
  const { apiVersion, kind, namespace, name, uid } = workload;
  const spec = value && { template: { metadata: { annotations: { [TEMPLATE_ANNOTATION]: value } } } };
  await api.apply(endpointOf(workload), workload, { apiVersion, kind, metadata: { namespace, name, uid }, spec });
}

/** The workload's own value goes into an annotation in the same write, so that no crash can lose it. */
export async function setMinReady(api: Api, workload: Workload, { seconds }: MinReadyChange): Promise<void> {
  const own = workload.minReady / SECOND;
  const annotations = { [RAISED_ANNOTATION]: seconds === undefined ? null : `from ${own} to ${seconds}` };
  await api.merge(endpointOf(workload), workload, {
    metadata: { resourceVersion: workload.resourceVersion, annotations },
    spec: { minReadySeconds: seconds ?? (own || null) },
  });
}

function endpointOf({ kind }: Workload): Endpoint {
  const endpoint = WORKLOADS.find((one) => one.kind === kind);
  if (!endpoint) throw new Error(`${kind} has no native rolling update`);
  return endpoint;
}
