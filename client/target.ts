import { UsageError } from '../model/errors.js';
import { isRefreshable, type RefreshRequest } from '../model/refresh/request.js';
import { APPLY, CHANGE, REFRESH, RESTART } from '../workflows/contract.js';

/** Something that can have a rollout. The kind is in lower case. */
export interface Target {
  kind: string;
  name: string;
  namespace: string;
}

export function splitTarget(text: string): { kind: string; name: string } {
  const [, kind, name] = /^([^/]+)\/(.+)$/s.exec(text) ?? [];
  if (!kind || !name) throw new UsageError(`${JSON.stringify(text)} is not a KIND/NAME such as deployment/web.`);
  return { kind, name };
}

export function hasNamespace(kind: string): boolean {
  return !['asg', 'tag', APPLY].includes(kind);
}

export function isRefreshTarget(target: Target): target is RefreshRequest['target'] {
  return isRefreshable(target.kind) || target.kind === 'asg' || target.kind === 'tag';
}

/** The type of workflow that rolls this target out. */
export function workflowTypeOf(target: Target): string {
  if (target.kind === 'configmap' || target.kind === 'secret') return CHANGE;
  return isRefreshTarget(target) ? REFRESH : target.kind === APPLY ? APPLY : RESTART;
}
