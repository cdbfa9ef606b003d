/** What a history keeps of a source whose pods read snapshots of it. */
import { z } from 'zod';
import { compareText } from '../collections.js';
import { SECOND } from '../duration.js';
import { fingerprint } from '../fingerprint.js';
import { listOf, stringsSchema } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import type { Content } from './source.js';

/** How long a webhook goes by a history that it has not checked, and how long a spent snapshot is therefore kept. */
export const TRUSTED_FOR = 10 * SECOND;
export const KEPT_FOR = 3 * TRUSTED_FOR;

/** The keys in which some other content differs from the history's, with their digests there; '' for an absent one. */
const differenceSchema = stringsSchema.default({});

const snapshotSchema = z.object({ digest: z.string(), revision: z.number().optional(), keys: differenceSchema });
export type Snapshot = z.output<typeof snapshotSchema>;

const bindingSchema = z.object({
  /** As `deployment/web`. */
  workload: z.string(),
  template: z.string(),
  digest: z.string(),
  /** It came with this template, and has yet to pass. */
  isOnTrial: z.boolean().optional(),
});
export type Binding = z.output<typeof bindingSchema>;

const withdrawalSchema = z.object({
  /** The revision that the source holds, and when that was written. */
  revision: z.number(),
  digest: z.string(),
  writtenAt: z.number(),
  /** Tells that the source still holds it, to a reader who has the digests of its keys and no digest key. */
  fingerprint: z.string(),
  keys: differenceSchema,
  /** The revision that pods get in its place, and since when. */
  served: z.object({ revision: z.number(), digest: z.string() }),
  at: z.number(),
  /** The sources that failed with it. */
  together: listOf(z.string()),
});
export type Withdrawal = z.output<typeof withdrawalSchema>;

export const versionsSchema = z.object({
  /** False once new pods read the source itself again. */
  isOn: z.boolean(),
  /** Those that pods read, or may be given. */
  snapshots: listOf(snapshotSchema),
  /** By pod template, the last content that passed. A template that has none gets the current content. */
  bindings: listOf(bindingSchema),
  /** While this is set, the history's content is not the source's. */
  withdrawal: withdrawalSchema.optional(),
  /** Asks the source's reconciler to serve that snapshot, unless the history has gone past this change. */
  undo: z.object({ digest: z.string(), change: z.number() }).optional(),
});
export type Versions = z.output<typeof versionsSchema>;

/** Names one revision of a pod template. A ReplicaSet is one, and other controllers label the pods of each. */
export function templateOf({ owner, release, labels }: Pod): string {
  return fingerprint([(release?.replicaSet ?? owner)?.uid, labels['controller-revision-hash']]);
}

export function bindingOf(versions: Versions | undefined, pod: Pod): Binding | undefined {
  const template = versions && templateOf(pod);
  return versions?.bindings.find((one) => one.template === template);
}

export function fingerprintOfContent(content: Content): string {
  return fingerprint([...content].sort(([a], [b]) => compareText(a, b)));
}

export function describeWithdrawal(source: string, { revision, served }: Withdrawal): string {
  return `Until ${source} is next edited, the cluster runs other content than the source has: pods get revision ${served.revision}, in place of revision ${revision}.`;
}
