import { z } from 'zod';
import { listOf, metadataSchema, nameOf, stringsSchema } from '../kube/object.js';
import { RELOADER } from '../policy/reloader.js';
import { WAVE } from '../policy/selection.js';
import { NAME } from '../policy/source-list.js';
import type { WorkloadRef } from '../workload/workload.js';

/** A workload, as far as Reloader or Wave has had to do with it. */
export interface AnnotatedWorkload extends WorkloadRef {
  tools: ('Reloader' | 'Wave')[];
  /** What a tool would have undone, had it kept running, and how to undo it. */
  leftovers: string[];
}

const templateSchema = z
  .object({
    metadata: z.object({ annotations: stringsSchema.default({}) }).prefault({}),
    spec: z.object({ schedulerName: z.string().optional() }).prefault({}),
  })
  .optional()
  .catch(undefined);

const rawSchema = z.object({
  metadata: metadataSchema.extend({ finalizers: listOf(z.string()) }),
  spec: z
    .object({
      paused: z.boolean().catch(false),
      template: templateSchema,
      jobTemplate: z
        .object({ spec: z.object({ template: templateSchema }) })
        .optional()
        .catch(undefined),
    })
    .catch({ paused: false }),
});
type Raw = z.output<typeof rawSchema>;

/** Nothing comes back for a workload that neither tool has touched, or for a Job that its CronJob stands for. */
export function parseAnnotated(apiVersion: string, kind: string, object: unknown): AnnotatedWorkload | undefined {
  const raw = rawSchema.parse(object);
  const { metadata, spec } = raw;
  const ref = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
  const template = spec.template ?? spec.jobTemplate?.spec.template;
  const keys = Object.keys({ ...metadata.annotations, ...template?.metadata.annotations });
  const marks = [...keys, ...metadata.finalizers, template?.spec.schedulerName ?? ''];
  const has = (domain: string): boolean => marks.some((mark) => `.${mark}`.includes(`.${domain}/`));
  const tools = [...(has(RELOADER) ? ['Reloader' as const] : []), ...(has(WAVE) ? ['Wave' as const] : [])];
  if (tools.length === 0 || metadata.ownerReferences.some((owner) => owner.kind === 'CronJob')) return undefined;
  const target = `${nameOf(ref)} -n ${ref.namespace}`;
  return { ...ref, tools, leftovers: [pause, scheduler, finalizer].flatMap((find) => find(raw, target) ?? []) };
}

function pause({ metadata, spec }: Raw, target: string): string | undefined {
  if (!spec.paused || !metadata.annotations[`deployment.${RELOADER}/paused-at`]) return undefined;
  return `Reloader has paused it, and only Reloader would resume it. Once that has stopped: kubectl rollout resume ${target}`;
}

function scheduler({ metadata, spec }: Raw, target: string): string | undefined {
  if (spec.template?.spec.schedulerName !== `${WAVE}/invalid`) return undefined;
  const key = `${WAVE}/scheduling-disabled`;
  const saved = metadata.annotations[key] ?? '';
  const schedulerName = NAME.test(saved) ? saved : 'default-scheduler';
  const patch = JSON.stringify({
    metadata: { annotations: { [key]: null } },
    spec: { template: { spec: { schedulerName } } },
  });
  return `Wave keeps its pods from being scheduled, for a source that was missing. To undo that: kubectl patch ${target} --type merge -p '${patch}'`;
}

function finalizer({ metadata }: Raw, target: string): string | undefined {
  const value = `${WAVE}/finalizer`;
  const index = metadata.finalizers.indexOf(value);
  if (index < 0) return undefined;
  const path = `/metadata/finalizers/${index}`;
  const patch = JSON.stringify([
    { op: 'test', path, value },
    { op: 'remove', path },
  ]);
  return (
    "An old Wave's finalizer would block its deletion. First take it out of the ownerReferences of its ConfigMaps " +
    `and Secrets, or they will be deleted with it. Then: kubectl patch ${target} --type json -p '${patch}'`
  );
}
