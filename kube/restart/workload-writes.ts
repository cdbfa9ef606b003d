/** The only writes to a workload. They start its own rolling update, slow one down, or point it back at a source. */
import { z } from 'zod';
import { SECOND } from '../../model/duration.js';
import { listOf, metadataSchema, nameOf } from '../../model/kube/object.js';
import { TEMPLATE_ANNOTATION } from '../../model/kube/pod.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import type { MinReadyChange } from '../../model/restart/strategies/min-ready.js';
import { RAISED, raisedLabel } from '../../model/workload/raised.js';
import { renameSources, templateSchema } from '../../model/workload/template.js';
import { isOurPatch, type Workload } from '../../model/workload/workload.js';
import { Api, retryConflicts } from '../api.js';
import { KubeError } from '../errors.js';
import { resource, WORKLOADS, type Endpoint } from '../resources.js';

const liveSchema = z.object({
  metadata: metadataSchema.extend({
    managedFields: listOf(z.looseObject({ manager: z.string().optional(), operation: z.string().optional() })),
  }),
  spec: z.object({ template: templateSchema }),
});
type Live = z.output<typeof liveSchema>;

/** Applying without the annotation removes it. The UID keeps the request from reaching a successor. */
export async function annotateTemplate(api: Api, workload: Workload, value: string | undefined): Promise<void> {
  const { apiVersion, kind, namespace, name, uid } = workload;
  const spec = value && { template: { metadata: { annotations: { [TEMPLATE_ANNOTATION]: value } } } };
  await api.apply(endpointOf(workload), workload, { apiVersion, kind, metadata: { namespace, name, uid }, spec });
}

/** The workload's own value goes into a label in the same write, so that no crash can lose it. */
export function setMinReady(api: Api, workload: Workload, { seconds }: MinReadyChange): Promise<void> {
  const own = workload.minReady / SECOND;
  const label = seconds === undefined ? null : raisedLabel(own, seconds);
  return patchUnowned(api, workload, () => ({
    metadata: { labels: { [RAISED]: label }, annotations: { [RAISED]: null } },
    spec: { minReadySeconds: seconds ?? (own || null) },
  }));
}

/** For the placeholder of a Helm release. */
export function scaleToZero(api: Api, workload: Workload): Promise<void> {
  return patchUnowned(api, workload, () => ({ spec: { replicas: 0 } }));
}

export function renameInTemplate(
  api: Api,
  workload: Workload,
  renames: ReadonlyMap<SourceId, SourceId>,
): Promise<void> {
  const rename = (source: SourceId): string => splitSource(renames.get(source) ?? source).name;
  return patchUnowned(api, workload, ({ spec }) => ({
    spec: { template: { spec: renameSources(spec.template.spec, rename) } },
  }));
}

/**
 * A write takes its fields from their managers, whose next server-side apply would then fail. So a second write gives
 * them back. The first is a conflict if the spec is no longer the one that was read.
 */
async function patchUnowned(
  api: Api,
  workload: Workload,
  patchOf: (live: Live) => { metadata?: object; spec: object },
): Promise<void> {
  const at = resource(endpointOf(workload), liveSchema);
  const read = (): Promise<Live | undefined> => api.get(at, workload.namespace, workload.name);
  // Its controller writes the status all through an update.
  const written = await retryConflicts(async () => {
    const before = await read();
    if (!before || before.metadata.uid !== workload.uid || before.metadata.generation !== workload.generation)
      return undefined;
    const { metadata, spec } = patchOf(before);
    const patch = { metadata: { ...metadata, resourceVersion: before.metadata.resourceVersion }, spec };
    return { before, after: at.parse(await api.merge(at, workload, patch)) };
  });
  if (!written) throw new KubeError(409, `${nameOf(workload)} has changed since it was read`);

  await retryConflicts(async () => {
    const live = await read();
    if (!live?.metadata.managedFields.some(isOurPatch)) return;
    // Whoever has written the spec since then has taken what is theirs.
    const { metadata } = live.metadata.generation === written.after.metadata.generation ? written.before : live;
    const managedFields = metadata.managedFields.filter((entry) => !isOurPatch(entry));
    await api.merge(at, workload, { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } });
  });
}

function endpointOf({ kind }: Workload): Endpoint {
  const endpoint = WORKLOADS.find((one) => one.kind === kind);
  if (!endpoint) throw new Error(`${kind} has no native rolling update`);
  return endpoint;
}
