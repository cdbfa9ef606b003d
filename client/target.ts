import { UsageError } from '../model/errors.js';
import { isRefreshable, type RefreshRequest } from '../model/refresh/request.js';
import { APPLY, REFRESH, RESTART } from '../workflows/contract.js';

/** Something that can have a rollout. The kind is in lower case. */
export interface Target {
  kind: string;
  name: string;
  namespace: string;
}

/** The kinds that need no look-up, with their short names. */
const KINDS: Record<string, string[]> = {
  deployment: ['deploy'],
  statefulset: ['sts'],
  daemonset: ['ds'],
  replicaset: ['rs'],
  configmap: ['cm'],
  secret: [],
  awscluster: [],
  awscontrolplane: [],
  awsmachinedeployment: [],
  asg: ['autoscalinggroup'],
  tag: [],
  apply: ['set'],
};

export function knownKind(spelling: string): string | undefined {
  const word = spelling.toLowerCase().replace(/(\.v1)?\.apps$|(\.v1alpha3)?\.infrastructure\.giantswarm\.io$/, '');
  return Object.entries(KINDS).find(([kind, short]) => [kind, `${kind}s`, ...short].includes(word))?.[0];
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
  return isRefreshTarget(target) ? REFRESH : target.kind === APPLY ? APPLY : RESTART;
}
