import { groupOf } from './object.js';

interface Typed {
  apiVersion: string;
  kind: string;
}

/** What other objects need before they can even be validated. */
const FOUNDATIONS = [
  ['CustomResourceDefinition', 'Namespace'],
  ['PriorityClass', 'RuntimeClass', 'StorageClass', 'IngressClass', 'ServiceAccount', 'ClusterRole', 'Role'],
];
const CUSTOM = 'any other kind';

/** Objects are applied in this order and pruned in its reverse. Webhooks go last, as their servers must run first. */
const ORDER = [
  ...FOUNDATIONS,
  ['ClusterRoleBinding', 'RoleBinding', 'ResourceQuota', 'LimitRange', 'NetworkPolicy'],
  ['ConfigMap', 'Secret', 'PersistentVolume'],
  ['PersistentVolumeClaim', 'Service'],
  ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Pod', 'Job', 'CronJob'],
  [CUSTOM],
  ['APIService', 'MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration', 'ValidatingAdmissionPolicyBinding'],
];

const BUILT_IN =
  /^(|apps|batch|autoscaling|policy|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** The kind, if it is one of Kubernetes's own: a custom resource may be called Service too. */
export function builtInKind({ apiVersion, kind }: Typed): string | undefined {
  return BUILT_IN.test(groupOf(apiVersion)) ? kind : undefined;
}

export function rankOf(object: Typed): number {
  const rank = ORDER.findIndex((kinds) => kinds.includes(builtInKind(object) ?? CUSTOM));
  return rank === -1 ? ORDER.findIndex((kinds) => kinds.includes(CUSTOM)) : rank;
}

export function isFoundation(object: Typed): boolean {
  return rankOf(object) < FOUNDATIONS.length;
}
