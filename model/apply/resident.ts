import { z } from 'zod';
import { builtInKind } from '../kube/kind-order.js';
import { GROUP, groupOf, listOf, metadataSchema, type Strings } from '../kube/object.js';
import type { Identity } from './result.js';

export interface OwnerReference extends Identity {
  uid: string;
}

/** As much of an object in the cluster as tells whether it outlasts a prune. */
export interface Resident extends Identity {
  uid: string;
  labels: Strings;
  annotations: Strings;
  owners: OwnerReference[];
  isDeleted: boolean;
  /** It was deleted so as to leave its dependents behind. */
  isOrphaning: boolean;
}

const residentSchema = z.object({
  metadata: metadataSchema.extend({
    ownerReferences: listOf(z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() })),
    finalizers: listOf(z.string()),
  }),
});

/** The items of a list do not say what kind they are. */
export function parseResident({ apiVersion, kind }: Pick<Identity, 'apiVersion' | 'kind'>, raw: unknown): Resident {
  const { namespace, name, uid, labels, annotations, ...metadata } = residentSchema.parse(raw).metadata;
  const isDeleted = metadata.deletionTimestamp !== undefined;
  return {
    apiVersion,
    kind,
    namespace,
    name,
    uid,
    labels,
    annotations,
    owners: metadata.ownerReferences.map((owner) => ({ ...owner, namespace })),
    isDeleted,
    isOrphaning: isDeleted && metadata.finalizers.includes('orphan'),
  };
}

const CA_BUNDLES = ['kube-root-ca.crt', 'openshift-service-ca.crt', 'istio-ca-root-cert'];

/** What controllers put in a namespace unasked, and give no owner. It means nothing without the namespace. */
export function isIncidental(object: Resident): boolean {
  switch (builtInKind(object)) {
    case 'Event':
    case 'Endpoints':
    case 'Lease':
      return true;
    case 'ConfigMap':
      return CA_BUNDLES.includes(object.name);
    case 'ServiceAccount':
      return object.name === 'default';
    case 'Secret':
      return Object.hasOwn(object.annotations, 'kubernetes.io/service-account.uid');
    default:
      return groupOf(object.apiVersion) === GROUP;
  }
}
