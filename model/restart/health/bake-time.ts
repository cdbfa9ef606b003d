/** How long a workload is watched after its last pod. Its own annotation wins, then a source's, then the namespace's. */
import type { Strings } from '../../kube/object.js';
import { readBake } from '../../policy/bake.js';
import { allowed } from '../../policy/enforce.js';
import { changedSources, isGoingBack, type Classification } from '../classify.js';
import type { ObservedSource } from '../observation.js';
import { isSkipped } from '../gates/skips.js';
import { isOpen } from '../record/record.js';

export function bakeOf(state: Classification): number {
  const { workload, policy, namespaceAnnotations, record } = state;
  if (!record.status?.sources?.length || isSkipped(state, 'bake') || isGoingBack(state)) return 0;
  const askedOn = (annotations?: Strings): number | undefined => allowed(policy, 'bake', readBake(annotations).bake);
  const inherited = askedOn(namespaceAnnotations) ?? policy.bake;
  const ofSources = changedSources(state).map((source) => askedOn(annotationsOf(source)) ?? inherited);
  const own =
    allowed(policy, 'bake', workload.settings.bake) ?? (ofSources.length > 0 ? Math.max(...ofSources) : inherited);
  return Math.max(own, bakeOfStage(state));
}

/** The later stages rely on it, so neither an annotation nor a new template shortens it. */
export function bakeOfStage({ staging, record }: Classification): number {
  return staging && record.status?.stagedChanges ? staging.stage.bake : 0;
}

/** It is 0 until the bake has begun. */
export function endOfBake(state: Classification): number {
  const { checkpoint } = state.record.status ?? {};
  const isBaking = checkpoint?.bake && checkpoint.revision === state.revision && isOpen(state.record);
  return isBaking && checkpoint.bake ? checkpoint.bake.since + bakeOf(state) : 0;
}

export function invalidBake(state: Classification): string | undefined {
  const objects = [
    { id: `namespace/${state.workload.namespace}`, annotations: state.namespaceAnnotations },
    ...changedSources(state).map((source) => ({ id: source.id, annotations: annotationsOf(source) })),
  ];
  return objects
    .flatMap(({ id, annotations }) =>
      readBake(annotations).problems.map((one) => `${one}. Correct the annotation on ${id}.`),
    )
    .at(0);
}

function annotationsOf({ source }: ObservedSource): Strings | undefined {
  return source === 'unreadable' ? undefined : source?.annotations;
}
