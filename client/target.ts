import { UsageError } from '../model/errors.js';
import { nameOf } from '../model/kube/object.js';
import { SOURCE_KINDS, splitSource, type SourceId } from '../model/kube/reference.js';
import { isRefreshable, NODE_TARGETS, type RefreshRequest } from '../model/refresh/request.js';
import { editOf, type StagedChange } from '../model/source/staged-change.js';
import type { WorkloadRef } from '../model/workload/workload.js';
import { APPLY, CHANGE, REFRESH, RESTART, STAGED_CHANGE, workflowId } from '../workflows/contract.js';

/** Something that can have a rollout. The kind is in lower case. */
export interface Target {
  kind: string;
  name: string;
  namespace: string;
}

/** What pods are restarted for: one workload, or the consumers of one source. */
export type Subject = WorkloadRef | { namespace: string; source: SourceId };

export function targetOf(subject: Subject): string {
  return 'source' in subject ? subject.source : nameOf(subject);
}

export function splitTarget(text: string): { kind: string; name: string } {
  const [, kind, name] = /^([^/]+)\/(.+)$/s.exec(text) ?? [];
  if (!kind || !name) throw new UsageError(`${JSON.stringify(text)} is not a KIND/NAME such as deployment/web.`);
  return { kind, name };
}

export function isWorkflowId(text: string): boolean {
  return /^[^/]+:/.test(text);
}

/** The inverse of `workflowId`, for an id that was not cut short. */
export function splitId(id: string): Target & { type: string } {
  const [type = '', , namespace = '', kind = '', ...name] = id.split(':');
  return { type, namespace, kind, name: name.join(':') };
}

/** Several edits to the sources of one name can be under way at once. */
export function targetOfStagedChange(change: StagedChange): Target {
  const { kind, name } = splitSource(change.source);
  return { kind, name: `${name}:${editOf(change)}`, namespace: '' };
}

export function stagedChangeId(cluster: string, change: StagedChange): string {
  return workflowId(STAGED_CHANGE, cluster, targetOfStagedChange(change));
}

export function hasNamespace(kind: string): boolean {
  return ![...NODE_TARGETS, APPLY].includes(kind);
}

export function isRefreshTarget(target: Target): target is RefreshRequest['target'] {
  return isRefreshable(target.kind) || NODE_TARGETS.some((kind) => kind === target.kind);
}

/** The type of workflow that rolls this target out. */
export function workflowTypeOf(target: Target): string {
  if (SOURCE_KINDS.some((kind) => kind === target.kind)) return CHANGE;
  return isRefreshTarget(target) ? REFRESH : target.kind === APPLY ? APPLY : RESTART;
}
