import { ignore } from '../../../kube/errors.js';
import { CONFIGS, NAMESPACES, type Endpoint } from '../../../kube/resources.js';
import { readChecks } from '../../../model/checks/selection.js';
import { readIgnore } from '../../../model/kube/annotations.js';
import { API_VERSION, type Named, type Strings } from '../../../model/kube/object.js';
import { readBake } from '../../../model/policy/bake.js';
import { readCanary } from '../../../model/policy/canary.js';
import { readRollback } from '../../../model/policy/rollback.js';
import { standardStatus } from '../../../model/status/conditions.js';
import { truncate } from '../../../model/text.js';
import type { Workload } from '../../../model/workload/workload.js';
import { report, workQueue, type ControllerContext } from '../context.js';
import { isTopLevel, watchedWorkloads } from '../source/usage.js';

/** Tells people of mistakes in their policies and annotations when they make them, not when a rollout trips on one. */
export function validate(context: ControllerContext): void {
  const { cache, sources } = context;
  const warn = (
    { apiVersion, kind }: Endpoint,
    about: Named & { uid?: string },
    before: string[],
    now: string[],
  ): void => {
    for (const message of now.filter((problem) => !before.includes(problem))) {
      report(
        context,
        { ...about, apiVersion, kind },
        { type: 'Warning', reason: 'InvalidAnnotation', message, id: '' },
      );
    }
  };
  for (const kind of watchedWorkloads(cache)) {
    cache
      .of(kind)
      .observe((workload, { before, after }) =>
        warn(kind, workload, workloadProblems(before), workloadProblems(after)),
      );
  }
  for (const kind of [NAMESPACES, ...Object.values(sources)]) {
    cache
      .of<Named & { annotations: Strings }>(kind)
      .observe((object, { before, after }) =>
        warn(kind, object, annotationProblems(before), annotationProblems(after)),
      );
  }
  const configs = workQueue(context, 'validator', 1, (name) => judgeConfig(context, name));
  cache.of(CONFIGS).observe(({ name }) => configs.add(name));
}

function workloadProblems(workload: Workload | undefined): string[] {
  if (!workload || !isTopLevel(workload)) return [];
  const { problems, unknown, selection } = workload.settings;
  return [
    ...problems.map((problem) => `${problem}. Its pods are not restarted until that is corrected.`),
    ...selection.mistakes,
    ...unknown.map((key) => `${key} is not an annotation that Rollkeeper knows.`),
  ];
}

function annotationProblems(object: { annotations: Strings } | undefined): string[] {
  return [
    ...readIgnore(object?.annotations).problems.map((problem) => `${problem}. It is read as "true".`),
    ...readRollback(object?.annotations).problems.map((problem) => `${problem}. Nothing is undone automatically.`),
    ...readCanary(object?.annotations).problems.map((problem) => `${problem}. The canary is switched on.`),
    ...[...readChecks(object?.annotations).problems, ...readBake(object?.annotations).problems].map(
      (problem) => `${problem}. Rollouts are held until that is corrected.`,
    ),
  ];
}

async function judgeConfig(context: ControllerContext, name: string): Promise<void> {
  const config = context.cache.of(CONFIGS).get('', name);
  if (!config || config.reported.observedGeneration === config.generation) return;
  const isValid = config.problems.length === 0;
  const message = isValid ? 'In effect.' : truncate(`All restarts are held. ${config.problems.join('; ')}`, 4096);
  const reason = isValid ? 'Valid' : 'InvalidPolicy';
  const status = standardStatus(
    ['Valid', 'Ready', 'Stalled'],
    { holds: isValid ? ['Valid', 'Ready'] : ['Stalled'], reason, message },
    { generation: config.generation, past: config.reported, now: Date.now() },
  );
  await context.api.merge(CONFIGS, config, { status }, 'status').catch(ignore(404));
  if (!isValid)
    report(context, { ...config, apiVersion: API_VERSION, kind: CONFIGS.kind }, { type: 'Warning', reason, message });
}
