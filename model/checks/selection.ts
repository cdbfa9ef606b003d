import { AnnotationReader } from '../kube/annotations.js';
import { selects } from '../kube/labels.js';
import type { Strings } from '../kube/object.js';
import type { Classification } from '../restart/classify.js';
import { CHECKS_ANNOTATION, parseChecks, type Check } from './check.js';

export interface Declared {
  checks: Check[];
  problems: string[];
}

/** For a source or a namespace. */
export function readChecks(annotations: Strings = {}): Declared {
  const reader = new AnnotationReader(annotations);
  return { checks: reader.read(CHECKS_ANNOTATION, parseChecks) ?? [], problems: reader.problems };
}

/**
 * Those of the policy, the namespace, the changed sources and the workload. A check replaces those of its name that
 * come earlier in that list.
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
  const checks = layers
    .map((layer) => layer.filter(applies))
    .reduce((outer, inner) => [...outer.filter(({ name }) => inner.every((one) => one.name !== name)), ...inner]);
  return {
    checks: [...new Map(checks.map((check) => [check.id, check])).values()],
    problems: [ofNamespace, ...ofSources].flatMap(({ problems }) => problems),
  };
}

/** Once the last stale pod has gone, only the record knows them. */
export function changedSources({ sources, causes, record, revision }: Classification): Classification['sources'] {
  const recorded = (record.status?.revision === revision && record.status.sources) || [];
  return sources.filter(({ id }) => recorded.includes(id) || causes.some(({ history }) => history.source === id));
}

function declaredOn(object: string, annotations: Strings | undefined): Declared {
  const { checks, problems } = readChecks(annotations);
  return { checks, problems: problems.map((problem) => `${problem}. Correct the annotation on ${object}.`) };
}
