/** Judges the release that a placeholder stands for. It remembers nothing, so a new leader comes to the same result. */
import pMap from 'p-map';
import { z } from 'zod';
import { summarize } from '../../../model/inspect/findings.js';
import { Waiter } from '../../../client/restart/waiter.js';
import type { Reader } from '../../../kube/api.js';
import { CONFIG_MAPS, DEPLOYMENTS, RECORDS, resource } from '../../../kube/resources.js';
import { readSource } from '../../../kube/restart/observation.js';
import { readWorkload } from '../../../kube/restart/owners.js';
import { digestOfValues, RENDERED, type Awaited } from '../../../model/helm/placeholder.js';
import { isAfterDeploy, standingUndo } from '../../../model/helm/undo.js';
import type { Assessment } from '../../../model/inspect/assessment.js';
import { listOf, nameOf, timeSchema } from '../../../model/kube/object.js';
import { SOURCE_KINDS, splitSource, type SourceId } from '../../../model/kube/reference.js';
import { recordName } from '../../../model/restart/record/record.js';
import type { Workload } from '../../../model/workload/workload.js';
import type { ControllerContext } from '../context.js';

const VALUES = resource(CONFIG_MAPS, z.unknown().transform(digestOfValues));

const writeSchema = z.object({ time: timeSchema.default(0), subresource: z.string().optional() });
const LAST_WRITE = resource(
  DEPLOYMENTS,
  z
    .object({ metadata: z.object({ managedFields: listOf(writeSchema) }) })
    .transform(({ metadata }) =>
      Math.max(0, ...metadata.managedFields.flatMap((one) => (one.subresource ? [] : one.time))),
    ),
);

export async function judgeRelease(
  context: ControllerContext,
  reader: Reader,
  placeholder: Workload,
  awaited: Awaited,
): Promise<Assessment> {
  const { sources, systemNamespace, timing } = context;
  const { namespace } = placeholder;
  const workloads: Workload[] = [];
  for (const { kind, name, rendered } of awaited.workloads) {
    const workload = await readWorkload(reader, { apiVersion: 'apps/v1', kind, namespace, name });
    if (workload?.annotations.own[RENDERED] !== rendered)
      return { outcome: 'pending', message: `${nameOf({ kind, name })} is not yet as this release has it.` };
    workloads.push(workload);
  }

  const watched = SOURCE_KINDS.filter((kind) => sources[kind]);
  const declared = awaited.sources.filter(({ source }) => watched.includes(splitSource(source).kind));
  const targets = [...declared.map(({ source }) => ({ namespace, source })), ...workloads];
  const readers = { reader, sources, systemNamespace, timing, watched, namespaces: [] };
  const result = await new Waiter(readers, targets, { timeout: 0 }, { allowsOptOut: true }).wait();
  if (result.outcome === 'failed') return { outcome: 'failed', message: result.message };
  const pending = result.workloads.filter(({ outcome }) => outcome === 'pending');
  if (pending.length > 0) return { outcome: 'pending', message: summarize(pending) };

  // After the pods, since an undo comes before the healthy pods that it leads to.
  const undo = await findUndo(context, reader, placeholder, workloads, declared);
  return undo ? { outcome: 'failed', message: undo } : { outcome: 'current', message: result.message };
}

/** Tells of an undo that has left the pods healthy on other config than the release has. */
async function findUndo(
  context: ControllerContext,
  reader: Reader,
  { namespace, name }: Workload,
  workloads: Workload[],
  declared: Awaited['sources'],
): Promise<string | undefined> {
  const { api } = context;
  const isRecent = async (undo: { at: number }): Promise<boolean> =>
    isAfterDeploy(undo, (await api.get(LAST_WRITE, namespace, name)) ?? 0);
  const digests = new Map(declared.map(({ source, digest }) => [source, digest]));

  const ofSource = async (source: SourceId): Promise<string | undefined> => {
    const undo = standingUndo(await readSource({ ...context, reader }, namespace, source));
    if (!undo) return undefined;
    const digest = digests.get(source);
    const isOfRelease = digest
      ? digest !== (await api.get(VALUES, namespace, splitSource(source).name))
      : await isRecent(undo);
    return isOfRelease ? undo.message : undefined;
  };
  const ofTemplate = async (workload: Workload): Promise<string | undefined> => {
    const { undone } = (await reader.get(RECORDS, namespace, recordName(workload))) ?? {};
    return undone && (await isRecent(undone)) ? undone.message : undefined;
  };

  const sources = new Set([...digests.keys(), ...workloads.flatMap(({ reads }) => reads.map(({ source }) => source))]);
  const found = [
    ...(await pMap(sources, ofSource, { concurrency: 8 })),
    ...(await pMap(workloads, ofTemplate, { concurrency: 8 })),
  ];
  return found.find(Boolean);
}
