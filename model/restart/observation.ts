/** What the cluster says about a workload, and which of its sources and pods are Rollkeeper's concern. */
import { readIgnore } from '../kube/annotations.js';
import type { Budget } from '../kube/budget.js';
import type { DeployStep } from '../kube/deploy-order.js';
import { selects } from '../kube/labels.js';
import type { Strings } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import type { Read, SourceId } from '../kube/reference.js';
import { whyExcluded, type Policy } from '../policy/policy.js';
import type { Stage } from '../policy/stages.js';
import type { History } from '../source/history.js';
import { changedKeys, type Source } from '../source/source.js';
import type { StagedChange } from '../source/staged-change.js';
import { asRecorded, isRecorded } from '../source/summarized.js';
import { whyReloaded, whyUnfollowed, type Reading } from '../workload/following.js';
import type { Workload } from '../workload/workload.js';
import type { RestartRecord } from './record/record.js';

export interface ObservedSource {
  id: SourceId;
  /** Absent when it does not exist, and 'unreadable' when the one who looks may not know. */
  source: Source | 'unreadable' | undefined;
  history: History | undefined;
  /** Set when the worker is known to keep a history of it. */
  watched?: boolean;
  /** Set when the worker does not watch its kind. A history that is left from when it did tells nothing. */
  unwatched?: 'never' | 'no longer';
}

/** What `autoapply.io/after` comes to. */
export interface Order {
  /** A cycle, or a name that is unknown. */
  problem?: string;
  /** The workload that has to go first, and why. */
  busy?: string;
}

/** What bears on whether an extra pod can run beside a Deployment's own. */
export interface Surroundings {
  exclusiveClaims: string[];
  /** An extra pod waits for room, and the node of the pod that it is to replace takes no new pods. */
  cordoned: boolean;
}

/** The stage of a workload's namespace, and the staged changes whose values its sources have. */
export interface Staging {
  stage: Stage;
  changes: StagedChange[];
}

/** All that the cluster says about one workload at one moment. */
export interface Observation {
  workload: Workload;
  pods: Pod[];
  deadNodes: ReadonlySet<string>;
  sources: ObservedSource[];
  policy: Policy;
  namespaceAnnotations: Strings;
  record: RestartRecord;
  order: Order;
  /** Those of its namespace, where there is a cache to have them from. */
  budgets: Budget[];
  /** Those of its namespace, where a deploy has written one of its sources ahead of it. */
  deploySteps?: DeployStep[];
  staging?: Staging;
  /** These two only for a Deployment. */
  surroundings?: Surroundings;
  replicaSets?: Workload[];
}

/** Enough to tell whether a change restarts a workload. */
export type Subject = Pick<Observation, 'workload' | 'policy' | 'namespaceAnnotations'>;

/** Why this pod of the workload must never be restarted, not even by hand or under yolo. */
export function whyProtected({ workload, policy }: Subject, pod: Pod): string | undefined {
  const rule = policy.excludeSelectors.find(({ selector }) => selects(selector, workload.labels));
  return (
    whyExcluded(pod, policy) ?? (rule && `the workload matches the excludeSelector of AutoApplyConfig ${rule.config}`)
  );
}

/** Says of each read of this source why a change that it sees restarts nothing, if that is so. */
export function excuser(observed: Subject, source: ObservedSource): (read: Read) => string | undefined {
  const reading = readingOf(observed, source);
  const skip = whySkipped(observed, source);
  // All the reasons at once, so that opting in past one does not lead to the next.
  return (read) => [skip, whyReloaded(reading, read)].filter(Boolean).join('; ') || undefined;
}

/** Why no change to this source restarts this workload, if none does. */
export function whySkipped(observed: Subject, source: ObservedSource): string | undefined {
  return whyIgnored(observed) ?? whyUnfollowed(readingOf(observed, source));
}

export function whyIgnored({ workload, namespaceAnnotations }: Subject): string | undefined {
  if (readIgnore(namespaceAnnotations).ignored) return `namespace ${workload.namespace} is annotated to be ignored`;
  return workload.settings.ignored ? 'the workload is annotated to be ignored' : undefined;
}

export function readingOf({ workload, policy }: Subject, { id, source, history }: ObservedSource): Reading {
  const known = source && source !== 'unreadable' ? source : { operator: history?.operator };
  return { workload, policy, source: { ...known, id } };
}

export function isAheadOfHistory({ source, history }: ObservedSource): boolean {
  // A SecretProviderClass holds no content of its own.
  if (history?.mounts) return false;
  if (!history || source === 'unreadable' || (source && source.keyId !== history.keyId)) return false;
  if (history.versions?.withdrawal) return !isRecorded(history, source?.content);
  return changedKeys(history.content ?? new Map(), asRecorded(history, source?.content) ?? new Map()).length > 0;
}
