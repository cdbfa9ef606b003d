import { z } from 'zod';
import { MINUTE, parseDuration } from './duration.js';
import { describeIssues } from './errors.js';
import { NOTIFIED_EVENTS } from './notification.js';
import { listOf, metadataSchema, parsedBy } from './object.js';
import { unanchored, type Pattern } from './pattern.js';
import { isMirror, isReplaceable, type Pod } from './pod.js';
import type { State } from './status.js';
import { enumerate } from './text.js';
import { scheduleSchema, type Schedule } from './windows.js';

const DEFAULT_CONCURRENCY = 50;

const webhookSchema = z.object({
  /** In the system namespace. */
  secretName: z.string().regex(/^[a-z0-9][-.a-z0-9]*$/, "expected a Secret's name"),
  key: z.string().default('url'),
  format: z.enum(['json', 'slack']).default('json'),
  events: z.array(z.enum(NOTIFIED_EVENTS)).default([...NOTIFIED_EVENTS]),
  blockedAfter: parsedBy(parseDuration).default(10 * MINUTE),
});
export type Webhook = z.output<typeof webhookSchema>;

const specSchema = z.object({
  excludePods: listOf(parsedBy(unanchored)),
  excludeNamespaces: listOf(z.string()),
  yoloMode: z.boolean().default(false),
  mode: z.enum(['OptOut', 'OptIn']).default('OptOut'),
  canary: z.boolean().default(false),
  canarySoak: parsedBy(parseDuration).default(0),
  maxConcurrentRollouts: z.int().min(0).optional(),
  windows: scheduleSchema.default([]),
  webhook: webhookSchema.optional(),
});

const conditionSchema = z.object({ message: z.string().default(''), observedGeneration: z.number().default(0) });

/** An AutoApplyConfig. One that is invalid still parses, with its problems named, so that it is never skipped. */
export const configSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.unknown().optional(),
    status: z.object({ conditions: listOf(conditionSchema) }).catch({ conditions: [] }),
  })
  .transform(({ metadata, spec, status }) => {
    const parsed = z.object({ spec: specSchema }).safeParse({ spec: spec ?? {} });
    return {
      namespace: '',
      name: metadata.name,
      uid: metadata.uid,
      generation: metadata.generation,
      spec: parsed.data?.spec,
      problems: parsed.error ? describeIssues(parsed.error) : [],
      /** The generation that its status speaks of. */
      judged: status.conditions[0]?.observedGeneration,
    };
  });
export type Config = z.output<typeof configSchema>;

/** All AutoApplyConfigs of the cluster, taken together. */
export interface Policy {
  excludePods: Pattern[];
  excludeNamespaces: string[];
  yolo: boolean;
  optIn: boolean;
  canary: boolean;
  canarySoak: number;
  /** 0 is no limit. */
  maxConcurrent: number;
  /** All of them must be open. */
  windows: Schedule[];
  webhooks: Webhook[];
  /** While there is one, nothing is restarted: the unreadable part may be what protects a pod. */
  problems: string[];
}

const ALWAYS_EXCLUDED = ['^coredns-.*', '.*-csi-.*'].map((source): Pattern => {
  // These run against every pod at every look, and mean the same to JavaScript's faster engine.
  const regex = new RegExp(source.replace(/^\.\*|\.\*$/g, ''));
  return { source, test: (name) => regex.test(name) };
});

export function protectedNamespaces(systemNamespace: string): string[] {
  return ['kube-system', systemNamespace];
}

/** Where they disagree, the safer value wins. Yolo is the exception, as in the operator whose objects these are. */
export function mergePolicy(configs: readonly Config[], systemNamespace: string): Policy {
  const specs = configs.flatMap(({ spec }) => spec ?? []);
  const limits = specs.flatMap((spec) => spec.maxConcurrentRollouts ?? []);
  const caps = limits.filter((limit) => limit > 0);
  return {
    excludePods: [...ALWAYS_EXCLUDED, ...specs.flatMap((spec) => spec.excludePods)],
    excludeNamespaces: [...protectedNamespaces(systemNamespace), ...specs.flatMap((spec) => spec.excludeNamespaces)],
    yolo: specs.some((spec) => spec.yoloMode),
    optIn: specs.some((spec) => spec.mode === 'OptIn'),
    canary: specs.some((spec) => spec.canary),
    canarySoak: Math.max(0, ...specs.map((spec) => spec.canarySoak)),
    maxConcurrent: caps.length > 0 ? Math.min(...caps) : limits.length > 0 ? 0 : DEFAULT_CONCURRENCY,
    windows: specs.map((spec) => spec.windows),
    webhooks: specs.flatMap((spec) => spec.webhook ?? []),
    problems: configs.flatMap(({ name, problems }) => problems.map((problem) => `AutoApplyConfig ${name}: ${problem}`)),
  };
}

export function whyInvalid({ problems }: Policy): State | undefined {
  if (problems.length === 0) return undefined;
  return {
    reason: 'InvalidPolicy',
    message: `${enumerate(problems, 3, '; ')}. Nothing is restarted until that is corrected.`,
  };
}

/** Why this pod must never be restarted, not even by hand or under yolo. */
export function whyExcluded(pod: Pod, policy: Policy): string | undefined {
  if (policy.excludeNamespaces.includes(pod.namespace)) return `namespace ${pod.namespace} is excluded`;
  if (isMirror(pod)) return 'it mirrors a static pod';
  if (!pod.owner) return 'no controller would replace it';
  if (!isReplaceable(pod)) return 'it runs to completion';
  const pattern = policy.excludePods.find((candidate) => candidate.test(pod.name));
  return pattern && `its name matches the exclusion ${pattern.source}`;
}
