import { z } from 'zod';
import { AnnotationReader, parseBoolean } from '../kube/annotations.js';
import { PlainError } from '../errors.js';
import { GROUP, metadataSchema, type Strings } from '../kube/object.js';
import { parsePositiveDuration } from '../duration.js';

export const GIANT_SWARM = 'infrastructure.giantswarm.io/v1alpha3';
export const CLUSTER_TAG = 'giantswarm.io/cluster';
export const CONTROL_PLANE_TAG = 'giantswarm.io/control-plane';

/** The resources that can ask for a refresh. `labels` name the tags that their groups carry. */
export const REFRESHABLE = {
  awscluster: { kind: 'AWSCluster', labels: [], source: 'aws-cluster', nodes: 'master and worker' },
  awscontrolplane: {
    kind: 'AWSControlPlane',
    labels: [CLUSTER_TAG, CONTROL_PLANE_TAG],
    source: 'aws-controlplane',
    nodes: 'master',
  },
  awsmachinedeployment: {
    kind: 'AWSMachineDeployment',
    labels: [CLUSTER_TAG, 'giantswarm.io/machine-deployment'],
    source: 'aws-machinedeployment',
    nodes: 'worker',
  },
} as const;
export type RefreshableKind = keyof typeof REFRESHABLE;

export function isRefreshable(kind: string): kind is RefreshableKind {
  return Object.hasOwn(REFRESHABLE, kind);
}

const percentage = (name: string, least: number, most: number): z.ZodOptional<z.ZodNumber> => {
  const error = `the ${name} healthy percentage must be a whole number from ${least} to ${most}`;
  return z.int(error).min(least, error).max(most, error).optional();
};

export const DEFAULT_MIN_HEALTHY = 90;

export const refreshSettingsSchema = z
  .object({
    minHealthy: percentage('minimum', 0, 100),
    maxHealthy: percentage('maximum', 100, 200),
    /** In seconds, as AWS takes it. */
    warmup: z.int32().min(0).optional(),
    skipMatching: z.boolean().optional(),
    /** With `false`, AWS terminates nodes under their pods. */
    drain: z.boolean().optional(),
    /** A termination lifecycle hook to drain behind. A group that lacks it gets one of ours. */
    drainHook: z.string().min(1).optional(),
    drainTimeout: z.number().positive().optional(),
    /** How long a replacement may take to become a Ready Node. */
    joinTimeout: z.number().positive().optional(),
    /** These three are for a managed node group. */
    kubernetesVersion: z.string().min(1).optional(),
    releaseVersion: z.string().min(1).optional(),
    launchTemplateVersion: z.string().min(1).optional(),
  })
  .refine(
    ({ minHealthy = DEFAULT_MIN_HEALTHY, maxHealthy = 100 }) => maxHealthy - minHealthy <= 100,
    'the maximum healthy percentage may be at most 100 above the minimum',
  );
export type RefreshSettings = z.output<typeof refreshSettingsSchema>;

/** The kinds of target that have no namespace. */
export const NODE_TARGETS = ['asg', 'tag', 'nodegroup', 'nodepool'] as const;

export interface RefreshRequest {
  /** The name of a `tag` is `KEY=VALUE,KEY=VALUE`, and that of a `nodegroup` is `CLUSTER/NAME`. */
  target: { kind: RefreshableKind | (typeof NODE_TARGETS)[number]; namespace: string; name: string };
  settings: RefreshSettings;
  region?: string;
  /** An annotation asked for it. */
  annotated?: boolean;
}

export function parseTags(text: string): Strings {
  const pairs = text.split(',').map((pair): [string, string] => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (key === undefined || value === undefined) throw new PlainError(`${JSON.stringify(pair)} is not a KEY=VALUE`);
    return [key, value];
  });
  const tags = Object.fromEntries(pairs);
  if (Object.keys(tags).length < pairs.length) throw new PlainError(`${JSON.stringify(text)} names a tag twice`);
  return tags;
}

export function parseWholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new PlainError(`${JSON.stringify(text)} is not a whole number`);
  return Number(text);
}

const spellings = (...names: string[]): string[] =>
  names.flatMap((name) => [`alpha.giantswarm.io/${name}`, `alpha.aws.giantswarm.io/${name}`]);

const TRIGGER = spellings('instance-refresh');
const MIN_HEALTHY = spellings('instance-refresh-min-healthy-percentage', 'instance-refresh-min-healhty-percentage');
const WARMUP = spellings('instance-warmup-seconds');
export const CANCEL_ANNOTATIONS = spellings('cancel-instance-refresh');
/** Names the workflow that took the request on. Should that one be lost, the request is not run a second time. */
export const ACCEPTED_ANNOTATION = `${GROUP}/refresh-workflow`;
export const REQUEST_ANNOTATIONS = [...TRIGGER, ...MIN_HEALTHY, ...WARMUP, ...CANCEL_ANNOTATIONS, ACCEPTED_ANNOTATION];

export interface Wishes {
  /** Not set when the trigger itself cannot be read. */
  refresh?: boolean;
  cancel: boolean;
  accepted: boolean;
  settings: RefreshSettings;
  problems: string[];
}

export function readWishes(annotations: Strings): Wishes {
  const reader = new AnnotationReader(annotations);
  const refresh = TRIGGER.some((key) => key in annotations) ? reader.readAgreed(TRIGGER, parseBoolean) : false;
  const settings = {
    minHealthy: reader.readAgreed(MIN_HEALTHY, (text) => {
      if (parseWholeNumber(text) > 100) throw new PlainError(`${text} is not a percentage from 0 to 100`);
      return Number(text);
    }),
    warmup: reader.readAgreed(WARMUP, parseWholeNumber),
    drain: reader.read(`${GROUP}/no-drain`, (text) => !parseBoolean(text)),
    drainHook: reader.read(`${GROUP}/drain-hook`, (text) => (text === '' ? undefined : text)),
    drainTimeout: reader.read(`${GROUP}/drain-timeout`, parsePositiveDuration),
    joinTimeout: reader.read(`${GROUP}/join-timeout`, parsePositiveDuration),
  };
  return {
    refresh,
    // Whatever else a cancel annotation says, stopping is the safer reading.
    cancel: CANCEL_ANNOTATIONS.some((key) => !/^(0|f|false)$/i.test(annotations[key]?.trim() ?? 'false')),
    accepted: ACCEPTED_ANNOTATION in annotations,
    settings,
    problems: reader.problems,
  };
}

const providerSchema = z.object({
  region: z.string().optional(),
  credentialSecret: z.object({ name: z.string().default(''), namespace: z.string().default('') }).prefault({}),
});

export const refreshableSchema = z
  .object({ metadata: metadataSchema, spec: z.object({ provider: providerSchema.prefault({}) }).prefault({}) })
  .transform(({ metadata: { namespace, name, uid, resourceVersion, labels, annotations }, spec }) => ({
    namespace,
    name,
    uid,
    resourceVersion,
    labels,
    wishes: readWishes(annotations),
    ...spec.provider,
  }));
export type Refreshable = z.output<typeof refreshableSchema>;

/** The tags that select a resource's groups. A missing label is an error: without it, the filter would match more. */
export function tagsOf(kind: RefreshableKind, { name, labels }: Pick<Refreshable, 'name' | 'labels'>): Strings {
  if (kind === 'awscluster') return { [CLUSTER_TAG]: name };
  return Object.fromEntries(
    REFRESHABLE[kind].labels.map((label) => {
      const value = labels[label];
      if (!value) throw new PlainError(`${kind}/${name} has no label ${label}, which says which groups are its own`);
      return [label, value];
    }),
  );
}
