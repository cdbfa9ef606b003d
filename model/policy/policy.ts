import { z } from 'zod';
import { checksSchema, type Check } from '../checks/check.js';
import { compareText } from '../collections.js';
import { MINUTE, parseDuration } from '../duration.js';
import { describeIssues } from '../errors.js';
import type { Amount } from '../kube/amount.js';
import { selectorSchema, type Selector } from '../kube/labels.js';
import { listOf, metadataSchema, parsedBy } from '../kube/object.js';
import { isMirror, isReplaceable, type Pod } from '../kube/pod.js';
import { NOTIFIED_EVENTS } from '../status/notification.js';
import type { State } from '../status/status.js';
import { enumerate } from '../text.js';
import { reportedSchema } from '../status/conditions.js';
import { FIELDS, type Field } from './enforce.js';
import { freezeSchema, type Freeze } from './freezes.js';
import { unanchored, type Pattern } from './pattern.js';
import { leastMode, rollbackModeSchema, type RollbackMode } from './rollback.js';
import { parseMaxUnavailable, STRATEGIES, type Strategy } from './settings.js';
import { parseSourcePattern } from './source-list.js';
import { mergeStages, stagesSchema, type Stage } from './stages.js';
import { scheduleSchema, type Schedule } from './windows.js';

export const DEFAULT_CONCURRENCY = 50;
const DEFAULT_STAGE_WAIT = MINUTE;

const webhookSchema = z.object({
  /** In the system namespace. */
  secretName: z.string().regex(/^[a-z0-9][-.a-z0-9]*$/, "expected a Secret's name"),
  key: z.string().default('url'),
  format: z.enum(['json', 'slack']).default('json'),
  events: z.array(z.enum(NOTIFIED_EVENTS)).default([...NOTIFIED_EVENTS]),
  /** With none, it hears of everything. */
  namespaces: listOf(z.string()),
  blockedAfter: parsedBy(parseDuration).default(10 * MINUTE),
});
export type Webhook = z.output<typeof webhookSchema>;

/** A template that renders no label would otherwise switch all restarts off in silence. */
const workloadsSchema = selectorSchema.refine((selector) => selector.length > 0, 'it would match every workload');

const ignoreSourcesSchema = z.object({
  selector: selectorSchema.prefault({}),
  sources: listOf(parsedBy(parseSourcePattern)),
});

const specSchema = z.object({
  excludePods: listOf(parsedBy(unanchored)),
  excludeNamespaces: listOf(z.string()),
  excludeSelector: workloadsSchema.optional(),
  ignoreSources: listOf(ignoreSourcesSchema),
  volumeUpdates: z.enum(['Restart', 'Ignore']).default('Restart'),
  yoloMode: z.boolean().default(false),
  mode: z.enum(['OptOut', 'OptIn']).default('OptOut'),
  strategy: z.enum(STRATEGIES).optional(),
  maxUnavailable: z.union([z.number(), z.string()]).transform(String).pipe(parsedBy(parseMaxUnavailable)).optional(),
  canary: z.boolean().optional(),
  canarySoak: parsedBy(parseDuration).default(0),
  bake: parsedBy(parseDuration).default(0),
  rollback: rollbackModeSchema.optional(),
  checks: checksSchema.default([]),
  maxConcurrentRollouts: z.int().min(0).optional(),
  windows: scheduleSchema.default([]),
  freezes: listOf(freezeSchema),
  webhook: webhookSchema.optional(),
  stages: stagesSchema.default([]),
  stageWait: parsedBy(parseDuration).optional(),
  enforce: listOf(z.enum(FIELDS)),
});

/** Refreshes and applies go on under an invalid config, so a mistake in one must not lift its sound freezes. */
const soundFreezesSchema = z
  .object({ freezes: listOf(freezeSchema.optional().catch(undefined)) })
  .catch({ freezes: [] });

/** An AutoApplyConfig. One that is invalid still parses, with its problems named, so that it is never skipped. */
export const configSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.unknown().optional(),
    status: reportedSchema,
  })
  .transform(({ metadata, spec, status }) => {
    const parsed = z.object({ spec: specSchema }).safeParse({ spec: spec ?? {} });
    return {
      namespace: '',
      name: metadata.name,
      uid: metadata.uid,
      generation: metadata.generation,
      spec: parsed.data?.spec,
      freezes: soundFreezesSchema.parse(spec).freezes.filter((freeze) => freeze !== undefined),
      problems: parsed.error ? describeIssues(parsed.error) : [],
      reported: status,
    };
  });
export type Config = z.output<typeof configSchema>;

/** All AutoApplyConfigs of the cluster, taken together. */
export interface Policy {
  /** Changes with any of them. */
  version: string;
  excludePods: Pattern[];
  excludeNamespaces: string[];
  /** On the labels of workloads. Each comes with the name of its AutoApplyConfig, as do the next. */
  excludeSelectors: { config: string; selector: Selector }[];
  ignoreSources: { config: string; selector: Selector; sources: Pattern[] }[];
  volumeUpdates: 'Restart' | 'Ignore';
  yolo: boolean;
  optIn: boolean;
  strategy: Strategy;
  /** In place of the half. For each workload, the smallest counts. */
  maxUnavailable: Amount[];
  canary: boolean;
  canarySoak: number;
  bake: number;
  rollback: RollbackMode;
  checks: Check[];
  /** 0 is no limit. */
  maxConcurrent: number;
  /** All of them must be open. */
  windows: Schedule[];
  freezes: Freeze[];
  webhooks: Webhook[];
  stages: Stage[];
  /** How long an edit waits for the earlier stages that have not got it. */
  stageWait: number;
  enforced: Field[];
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
  const waits = specs.flatMap((spec) => spec.stageWait ?? []);
  const caps = limits.filter((limit) => limit > 0);
  return {
    version: configs
      .map(({ uid, generation }) => `${uid}/${generation}`)
      .sort()
      .join(),
    excludePods: [...ALWAYS_EXCLUDED, ...specs.flatMap((spec) => spec.excludePods)],
    excludeNamespaces: [...protectedNamespaces(systemNamespace), ...specs.flatMap((spec) => spec.excludeNamespaces)],
    excludeSelectors: configs.flatMap(({ name, spec }) =>
      spec?.excludeSelector ? { config: name, selector: spec.excludeSelector } : [],
    ),
    ignoreSources: configs.flatMap(
      ({ name, spec }) => spec?.ignoreSources.map((rule) => ({ config: name, ...rule })) ?? [],
    ),
    volumeUpdates: specs.some((spec) => spec.volumeUpdates === 'Ignore') ? 'Ignore' : 'Restart',
    yolo: specs.some((spec) => spec.yoloMode),
    optIn: specs.some((spec) => spec.mode === 'OptIn'),
    strategy: STRATEGIES.find((strategy) => specs.some((spec) => spec.strategy === strategy)) ?? 'auto',
    maxUnavailable: specs.flatMap((spec) => spec.maxUnavailable ?? []),
    canary: specs.some((spec) => spec.canary) || specs.every((spec) => spec.canary === undefined),
    canarySoak: Math.max(0, ...specs.map((spec) => spec.canarySoak)),
    bake: Math.max(0, ...specs.map((spec) => spec.bake)),
    rollback: leastMode(specs.map((spec) => spec.rollback)),
    checks: specs.flatMap((spec) => spec.checks),
    maxConcurrent: caps.length > 0 ? Math.min(...caps) : limits.length > 0 ? 0 : DEFAULT_CONCURRENCY,
    windows: specs.map((spec) => spec.windows),
    freezes: configs.flatMap(({ freezes }) => freezes),
    webhooks: specs.flatMap((spec) => spec.webhook ?? []),
    stages: mergeStages(
      configs.toSorted((a, b) => compareText(a.name, b.name)).flatMap(({ spec }) => spec?.stages ?? []),
    ),
    stageWait: waits.length > 0 ? Math.max(...waits) : DEFAULT_STAGE_WAIT,
    enforced: specs.flatMap((spec) => spec.enforce),
    problems: configs.flatMap(({ name, problems }) => problems.map((problem) => `AutoApplyConfig ${name}: ${problem}`)),
  };
}

/**
 * What belongs to no namespace, as an apply does, has the namespace ''. A webhook that hears of everything is told of a
 * staged change as a whole, and not of its rollouts in each `stage`.
 */
export function webhooksFor({ webhooks }: Policy, namespace: string, stage?: string): Webhook[] {
  return webhooks.filter(({ namespaces }) => (namespaces.length === 0 && !stage) || namespaces.includes(namespace));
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
