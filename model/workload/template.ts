/** Telling pod templates apart, and what in them is config. */
import { mapValues, omit, omitBy } from 'es-toolkit';
import { z } from 'zod';
import { isRecord } from '../collections.js';
import { fingerprint } from '../fingerprint.js';
import { TEMPLATE_ANNOTATION, TEMPLATE_HASH } from '../kube/pod.js';
import type { SourceId, SourceKind } from '../kube/reference.js';

/** By the field that refers to a source, its kind. */
const REFERENCES: Partial<Record<string, SourceKind>> = {
  configMap: 'configmap',
  configMapRef: 'configmap',
  configMapKeyRef: 'configmap',
  secret: 'secret',
  secretRef: 'secret',
  secretKeyRef: 'secret',
};

/** Charts and annotators name theirs as they like. */
const CHECKSUM = /checksum|hash|digest/i;

const fieldsSchema = z.record(z.string(), z.unknown()).catch({});
export const templateSchema = z.object({
  metadata: z.object({ labels: fieldsSchema, annotations: fieldsSchema }).catch({ labels: {}, annotations: {} }),
  spec: z.unknown(),
});

export interface TemplateDigests {
  /** Changes with its pod template, but for our own annotation. A ReplicaSet has that of its Deployment at the time. */
  template: string;
  /** The same, but for the checksums of config and the names of sources. */
  program: string;
}

export function digestsOf({ metadata, spec }: z.output<typeof templateSchema>): TemplateDigests {
  const labels = omit(metadata.labels, [TEMPLATE_HASH]);
  const annotations = omit(metadata.annotations, [TEMPLATE_ANNOTATION]);
  return {
    template: fingerprint([labels, annotations, spec]),
    program: fingerprint([labels, omitBy(annotations, (_, key) => CHECKSUM.test(key)), renameSources(spec, () => '')]),
  };
}

/** A copy of a pod's spec, or of a part of it, that refers to other sources. */
export function renameSources(value: unknown, rename: (source: SourceId) => string, kind?: SourceKind): unknown {
  if (Array.isArray(value)) return value.map((item) => renameSources(item, rename));
  if (!isRecord(value)) return value;
  return mapValues(value, (item, field) =>
    kind && typeof item === 'string' && (field === 'name' || field === 'secretName')
      ? rename(`${kind}/${item}`)
      : renameSources(item, rename, Object.hasOwn(REFERENCES, field) ? REFERENCES[field] : undefined),
  );
}
