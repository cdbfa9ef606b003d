/** Recognises an update that someone else has started, when it brings new config. A new image alone is not ours. */

import { uniqBy } from 'es-toolkit';
import { SECOND } from '../duration.js';
import { GROUP } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import type { SourceId } from '../kube/reference.js';
import { lastEditOf } from '../source/history.js';
import { hasPendingTemplate, replicaSetOf, updatesItself, type Workload } from '../workload/workload.js';
import { addedSources, followedSources, isFollowed, type Classification } from './classify.js';
import { isAheadOfHistory, type ObservedSource } from './observation.js';
import type { Update } from './record/update.js';

/** A deploy tool writes a source and the template that goes with it within this time. */
export const TOGETHER = 30 * SECOND;

/** The update that the record tells of, or that the pods show. */
export function currentUpdate(state: Classification, now: number): Update | undefined {
  const { workload, record, outdated, stale, replicaSets = [] } = state;
  if (record.update?.template === workload.template) return record.update;
  // Our own update changes the annotation and nothing else.
  const left = outdated.find((pod) => stale.includes(pod) && pod.templateAnnotation === workload.templateAnnotation);
  if (!left) return record.update;
  return updateFrom(state, replicaSetOf(left, replicaSets) ?? left, staleSources(state), now);
}

/** For whoever has just seen the template change. The edit may not be recorded yet, and the old pods may be gone. */
export function updateSince(state: Classification, before: Workload, now: number): Update | undefined {
  const { workload, record, revision, changedAt, lastChanges } = state;
  if (!workload.updates || !updatesItself(workload)) return undefined;
  const isUntried = now - changedAt < TOGETHER && record.status?.revision !== revision;
  const isJustEdited = (source: ObservedSource): boolean =>
    isAheadOfHistory(source) ||
    (isUntried &&
      Boolean(lastChanges[source.id]) &&
      source.history !== undefined &&
      now - lastEditOf(source.history) < TOGETHER);
  const edited = followedSources(state).filter(isJustEdited);
  const sources = [...staleSources(state), ...edited.map(({ id }) => id), ...rehashedSecrets(state, before)];
  return updateFrom(state, before, sources, now);
}

/** Of a Secret that is not watched, only a new hash in the template tells that it was edited. A long key is cut. */
function rehashedSecrets(state: Classification, before: Workload): SourceId[] {
  const { workload, sources } = state;
  const rehashed = Object.entries(workload.annotations.template)
    .filter(([key, hash]) => before.annotations.template[key] !== hash)
    .map(([key]) => key);
  const isRehashed = (name: string): boolean =>
    rehashed.some(
      (key) => key === `${GROUP}/${name}` || (key.startsWith(`${GROUP}/${name.slice(0, 46)}-`) && name.length > 63),
    );
  return workload.reads
    .map(({ source }) => source)
    .filter((id) => !sources.some((one) => one.id === id) && isFollowed(state, id))
    .filter((id) => isRehashed(`hash-${id.replace('/', '-')}`));
}

function staleSources({ causes }: Classification): SourceId[] {
  return causes.map(({ history }) => history.source);
}

/** A further template, such as a fix or a rollback, goes on with the update that is being followed. */
function updateFrom(
  state: Classification,
  before: Workload | Pod,
  edited: SourceId[],
  now: number,
): Update | undefined {
  const { workload, record, live, stale, upToDate, policy, revision } = state;
  const isExcluded =
    live.length > 0 ? stale.length + upToDate.length === 0 : policy.excludeNamespaces.includes(workload.namespace);
  if (isExcluded || workload.desired === 0 || policy.yolo || record.cancelled === revision) return record.update;

  const { update: earlier } = record;
  const isConfigOnly = 'program' in before && before.program === workload.program;
  const added = addedSources(state, before).map((source) => {
    const replaced = isConfigOnly
      ? before.reads[workload.reads.findIndex((read) => read.source === source)]?.source
      : undefined;
    return { source, replaces: earlier?.added.find((one) => one.source === replaced)?.replaces ?? replaced };
  });
  if (!earlier && edited.length + added.length === 0) return undefined;
  return {
    template: workload.template,
    at: now,
    edited: [...new Set([...(earlier?.edited ?? []), ...edited])],
    added: uniqBy([...added, ...(earlier?.added ?? [])], ({ source }) => source),
    isConfigOnly: isConfigOnly && (earlier?.isConfigOnly ?? true),
    isAlone: earlier?.isAlone ?? !record.active,
  };
}

/** Such an update is under way. */
export function followsUpdate({ workload, record, live }: Classification): boolean {
  return record.update !== undefined && updatesItself(workload) && hasPendingTemplate(workload, live);
}
