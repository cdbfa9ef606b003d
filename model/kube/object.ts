import { z } from 'zod';
import { isRecord } from '../collections.js';
import { messageOf } from '../errors.js';

export const GROUP = 'autoapply.io';
export const API_VERSION = `${GROUP}/v1alpha1`;

export const FIELD_MANAGER = 'rollkeeper';

export type Strings = Readonly<Record<string, string>>;

/** `z.record` would drop `__proto__`, which is a legal key of a ConfigMap. */
export const stringsSchema = z.custom<Strings>(
  (value) => isRecord(value) && Object.values(value).every((item) => typeof item === 'string'),
  'expected a map of strings',
);

export const timeSchema = z.string().transform((text) => Date.parse(text));

/** Go writes an empty list as null, or leaves it out. */
export function listOf<T extends z.ZodType>(item: T): z.ZodDefault<z.ZodType<z.output<T>[]>> {
  return z
    .array(item)
    .nullable()
    .transform((items) => items ?? [])
    .default(() => []);
}

/** A string that one of our parsers reads; what the parser throws becomes an issue at this place. */
export function parsedBy<T>(parse: (text: string) => T): z.ZodType<T, string> {
  return z.string().transform((text, context) => {
    try {
      return parse(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });
}

const ownerSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string().optional(),
  controller: z.boolean().optional(),
});
export type Owner = z.output<typeof ownerSchema>;

export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string().default(''),
  resourceVersion: z.string().default(''),
  generation: z.number().default(0),
  creationTimestamp: timeSchema.nullish(),
  deletionTimestamp: timeSchema.optional(),
  labels: stringsSchema.default({}),
  annotations: stringsSchema.default({}),
  ownerReferences: listOf(ownerSchema),
});

/** What every summary of an object starts from. The namespace of a cluster-scoped object is ''. */
export interface Named {
  namespace: string;
  name: string;
  labels?: Strings;
}

/** Enough of an object to attach an Event to it. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  uid?: string;
}

/** As kubectl writes it: `deployment/web`. */
export function nameOf(ref: { kind: string; name: string }): string {
  return `${ref.kind.toLowerCase()}/${ref.name}`;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** Drops all other annotations on arrival: `last-applied-configuration` can hold a whole Secret. */
export function ourAnnotations(annotations: Strings): Strings {
  const ours = /^(autoapply\.io|([a-z.]+\.)?reloader\.stakater\.com|wave\.pusher\.com)\//;
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => ours.test(key)));
}

export const namespaceSchema = z.object({ metadata: metadataSchema }).transform(({ metadata }) => ({
  namespace: '',
  name: metadata.name,
  uid: metadata.uid,
  deleting: metadata.deletionTimestamp !== undefined,
  annotations: ourAnnotations(metadata.annotations),
  labels: metadata.labels,
}));
export type Namespace = z.output<typeof namespaceSchema>;

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
