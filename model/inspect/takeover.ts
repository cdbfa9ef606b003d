import { nameOf } from '../kube/object.js';
import { isLive } from '../kube/pod.js';
import { splitSource, WATCH_FLAGS, type SourceKind } from '../kube/reference.js';
import { readsOfSource } from '../policy/selection.js';
import { allReads } from '../restart/classify.js';
import {
  readingOf,
  whyIgnored,
  whyProtected,
  whySkipped,
  type Observation,
  type ObservedSource,
} from '../restart/observation.js';
import { whyReloaded } from '../workload/following.js';
import type { AnnotatedWorkload } from './annotated.js';

/** What Rollkeeper will do with a workload that Reloader's or Wave's annotations name. */
export interface Takeover extends Pick<AnnotatedWorkload, 'namespace' | 'tools' | 'leftovers'> {
  workload: string;
  /** `held` lasts until a mistake is corrected. */
  restarts: 'yes' | 'never' | 'held';
  /** The sources whose changes restart it. */
  follows: string[];
  notes: string[];
}

type Outcome = Pick<Takeover, 'restarts' | 'follows' | 'notes'>;

/** A workload that can never be restarted has the reason in place of an observation. */
export function takeoverOf(annotated: AnnotatedWorkload, observed: Observation | string): Takeover {
  const { namespace, tools, leftovers } = annotated;
  const outcome = typeof observed === 'string' ? never([observed]) : outcomeOf(observed);
  return { namespace, workload: nameOf(annotated), tools, ...outcome, leftovers };
}

function never(notes: string[]): Outcome {
  return { restarts: 'never', follows: [], notes };
}

function outcomeOf(observed: Observation): Outcome {
  const { workload, policy, pods, sources } = observed;
  const { selection, problems } = workload.settings;
  if (policy.excludeNamespaces.includes(workload.namespace))
    return never([`namespace ${workload.namespace} is excluded`]);
  const ignored = whyIgnored(observed);
  if (ignored) return never([ignored]);
  const exclusions = pods.filter(isLive).map((pod) => whyProtected(observed, pod));
  const excluded = distinct(exclusions);
  if (exclusions.length > 0 && exclusions.every(Boolean)) return never(excluded);

  const excuses = new Map(sources.map((source) => [source, whyNotFollowed(observed, source)]));
  const followed = sources.filter((source) => !excuses.get(source));
  // A pattern also covers sources that no worker has recorded yet.
  const patterns = selection.named.map(({ kind, pattern }) => `${kind}/${pattern.source.slice(1, -1)}`);
  const follows = distinct([
    ...followed.map(({ id }) => id),
    ...patterns.filter((id) => !sources.some((one) => one.id === id)),
  ]);
  const holds = [...policy.problems, ...problems];
  const notes = distinct([
    ...holds,
    ...selection.mistakes,
    ...excuses.values(),
    ...excluded.map((why) => `some of its pods are left alone: ${why}`),
    ...followed.map(whyUnwatched),
    ...selection.named.map(({ kind }) =>
      sources.some(({ id, history }) => history && splitSource(id).kind === kind) ? undefined : needsFlag(kind),
    ),
    sources.length + patterns.length === 0 ? 'it reads no ConfigMap or Secret' : undefined,
  ]);
  return { restarts: holds.length > 0 ? 'held' : follows.length > 0 ? 'yes' : 'never', follows, notes };
}

function whyNotFollowed(observed: Observation, source: ObservedSource): string | undefined {
  const { workload, pods } = observed;
  const reads = readsOfSource(allReads(workload, pods), workload.settings.selection, source.id);
  const excuses = reads.map((read) => whyReloaded(readingOf(observed, source), read));
  return whySkipped(observed, source) ?? (excuses.every(Boolean) ? excuses[0] : undefined);
}

function whyUnwatched({ id, history }: ObservedSource): string | undefined {
  return history ? undefined : needsFlag(splitSource(id).kind);
}

function needsFlag(kind: SourceKind): string | undefined {
  const flag = WATCH_FLAGS[kind];
  return flag && `a ${kind} counts only if the worker runs with ${flag}`;
}

function distinct(texts: (string | undefined)[]): string[] {
  return [...new Set(texts)].filter((text) => text !== undefined);
}
