import { z } from 'zod';
import { describeIssues } from './errors.js';
import { listOf, metadataSchema, parsedBy } from './object.js';
import { unanchored, type Pattern } from './pattern.js';
import { isMirror, isReplaceable, type Pod } from './pod.js';

const specSchema = z.object({
  excludePods: listOf(parsedBy(unanchored)),
  excludeNamespaces: listOf(z.string()),
  yoloMode: z.boolean().default(false),
  mode: z.enum(['OptOut', 'OptIn']).default('OptOut'),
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

export function mergePolicy(configs: readonly Config[], systemNamespace: string): Policy {
  const specs = configs.flatMap(({ spec }) => spec ?? []);
  return {
    excludePods: [...ALWAYS_EXCLUDED, ...specs.flatMap((spec) => spec.excludePods)],
    excludeNamespaces: [...protectedNamespaces(systemNamespace), ...specs.flatMap((spec) => spec.excludeNamespaces)],
    yolo: specs.some((spec) => spec.yoloMode),
    optIn: specs.some((spec) => spec.mode === 'OptIn'),
    problems: configs.flatMap(({ name, problems }) => problems.map((problem) => `AutoApplyConfig ${name}: ${problem}`)),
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
