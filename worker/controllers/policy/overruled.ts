import { CONFIGS, NAMESPACES, type Resource } from '../../../kube/resources.js';
import { readChecks } from '../../../model/checks/selection.js';
import type { Named, Strings } from '../../../model/kube/object.js';
import { readBake } from '../../../model/policy/bake.js';
import { readCanary } from '../../../model/policy/canary.js';
import { describeOverruled, type Asked } from '../../../model/policy/enforce.js';
import { mergePolicy, type Policy } from '../../../model/policy/policy.js';
import { readRollback } from '../../../model/policy/rollback.js';
import type { Workload } from '../../../model/workload/workload.js';
import { report, type ControllerContext } from '../context.js';
import { isTopLevel, watchedWorkloads } from '../source/usage.js';

/** Emits an Event for each annotation that tries to weaken an enforced field, whichever of the two came first. */
export function reportOverruled(context: ControllerContext): void {
  const { cache, sources, systemNamespace } = context;
  const read = (): Policy => mergePolicy(cache.of(CONFIGS).list(), systemNamespace);
  let policy = read();

  const follow = <T extends Named>(
    kind: Resource<T>,
    askedBy: (object: T) => Partial<Asked>,
  ): ((was: Policy) => void) => {
    const overruled = (by: Policy, object: T | undefined): string[] =>
      object && by.enforced.length > 0 ? describeOverruled(by, askedBy(object), Date.now()) : [];
    const tell = (object: T, now: string[], before: () => string[]): void => {
      for (const message of now.filter((one) => !before().includes(one)))
        report(context, { ...object, ...kind }, { type: 'Warning', reason: 'Enforced', message, id: '' });
    };
    cache
      .of(kind)
      .observe((object, { before, after }) => tell(object, overruled(policy, after), () => overruled(policy, before)));
    return (was) => {
      for (const object of cache.of(kind).list()) tell(object, overruled(policy, object), () => overruled(was, object));
    };
  };
  const reviews = [
    ...watchedWorkloads(cache).map((kind) => follow(kind, askedByWorkload)),
    ...[NAMESPACES, ...Object.values(sources)].map((kind) => follow<Named & { annotations: Strings }>(kind, askedIn)),
  ];
  cache.of(CONFIGS).subscribe(() => {
    const was = policy;
    policy = read();
    if (policy.version !== was.version) for (const review of reviews) review(was);
  });
}

function askedByWorkload(workload: Workload): Partial<Asked> {
  if (!isTopLevel(workload)) return {};
  const { bake, checks, strategy, windows, maxUnavailable } = workload.settings;
  const replicas = workload.desired ?? 0;
  return { bake, checks, strategy, windows, maxUnavailable: maxUnavailable && { ...maxUnavailable, replicas } };
}

/** For a source or a namespace. */
function askedIn({ annotations }: { annotations: Strings }): Partial<Asked> {
  const { enabled: canary, soak: canarySoak } = readCanary(annotations);
  const [{ bake }, { checks }] = [readBake(annotations), readChecks(annotations)];
  return { canary, canarySoak, bake, checks, rollback: readRollback(annotations).mode };
}
