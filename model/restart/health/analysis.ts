/** The checks of a rollout, and the pods that they judge. */
import type { Check } from '../../checks/check.js';
import { hasFailed, type Tally } from '../../checks/readings.js';
import { readChecks, type Declared } from '../../checks/selection.js';
import { SECOND } from '../../duration.js';
import { selects } from '../../kube/labels.js';
import type { Strings } from '../../kube/object.js';
import { upSince, type Pod } from '../../kube/pod.js';
import { changedSources, isServing, unreplacedPods, type Classification } from '../classify.js';
import { endOfBake } from './bake-time.js';

export interface Analysis {
  /** Those that have yet to pass, each with its readings. */
  open: Measurement[];
  /** Whether there are any, passed or not. */
  isChecked: boolean;
  /** Mistyped checks of a source or the namespace. */
  problems: string[];
  /** The pods that serve on this revision, and were started for it. */
  newPods: Pod[];
  /** The pods of a revision that has failed a check, this one or an earlier one. They are Ready, and not trusted. */
  failedPods: Pod[];
}

export interface Measurement {
  check: Check;
  tally?: Tally;
  /** When it was last read for an earlier batch. */
  readAt?: number;
}

/** It goes by the record's last word even when that is an ending, since a cancel mends no pod. */
export function analyse(state: Classification, startedAt: number): Analysis {
  const { record, revision, policy, stale, upToDate, changedAt } = state;
  const { checkpoint } = record.status ?? {};
  const { passed = false, left, tallies = [] } = (checkpoint?.revision === revision && checkpoint.checks) || {};
  const { checks, problems } = checksFor(state);
  const bakeEnd = endOfBake(state);
  const isUnderWay =
    record.active || record.update !== undefined || bakeEnd > 0 || stale.length > 0 || record.cancelled === revision;
  const isWaived = policy.yolo || record.yolo === revision;
  // A pass is for the pods that it saw, and for the time that it was read.
  const isWatchedToEnd = ({ id, interval }: Check): boolean =>
    (tallies.find(({ check }) => check === id)?.last.at ?? 0) + interval >= bakeEnd;
  const hasPassed = passed && left === unreplacedPods(state).length && checks.every(isWatchedToEnd);
  const open = (isUnderWay && !isWaived && !hasPassed ? checks : []).map((check): Measurement => {
    const tally = tallies.find((one) => one.check === check.id);
    return passed ? { check, readAt: tally?.last.at } : { check, tally };
  });

  // After an undo, the pods that were never replaced are up to date too. Kubernetes rounds its times down.
  const since = Math.min(changedAt, startedAt) - SECOND;
  const newPods = upToDate.filter((pod) => isServing(state, pod) && Math.max(pod.createdAt, upSince(pod)) > since);
  const failedBefore = stale.filter(({ uid }) => checkpoint?.failedPods?.includes(uid));
  const failedNow = open.some(({ check, tally }) => hasFailed(check, tally)) ? newPods : [];
  return { open, isChecked: checks.length > 0, problems, newPods, failedPods: [...failedBefore, ...failedNow] };
}

/**
 * Those of the policy, the namespace, the changed sources and the workload. A check replaces those of its name that
 * come earlier in that list, unless they are enforced.
 */
export function checksFor(state: Classification): Declared {
  const { workload, policy, namespaceAnnotations } = state;
  const ofNamespace = declaredOn(`namespace/${workload.namespace}`, namespaceAnnotations);
  const ofSources = changedSources(state).map(({ id, source }) =>
    declaredOn(id, source === 'unreadable' ? undefined : source?.annotations),
  );
  const applies = ({ namespaces, selector }: Check): boolean =>
    (namespaces.length === 0 || namespaces.includes(workload.namespace)) && selects(selector, workload.labels);
  const layers = [
    policy.checks,
    ofNamespace.checks,
    ofSources.flatMap(({ checks }) => checks),
    workload.settings.checks,
  ];
  const innermost = layers
    .map((layer) => layer.filter(applies))
    .reduce((outer, inner) => [...outer.filter(({ name }) => inner.every((one) => one.name !== name)), ...inner]);
  const checks = [...innermost, ...(policy.enforced.includes('checks') ? policy.checks.filter(applies) : [])];
  return {
    checks: [...new Map(checks.map((check) => [check.id, check])).values()],
    problems: [ofNamespace, ...ofSources].flatMap(({ problems }) => problems),
  };
}

function declaredOn(object: string, annotations: Strings | undefined): Declared {
  const { checks, problems } = readChecks(annotations);
  return { checks, problems: problems.map((problem) => `${problem}. Correct the annotation on ${object}.`) };
}
