import type { Owner } from '../../kube/object.js';
import type { Adapter } from './adapter.js';
import { argoRollout } from './argo-rollout.js';
import { custom } from './custom.js';
import { daemonSet } from './daemon-set.js';
import { deployment } from './deployment.js';
import { replicaSet, replicationController } from './replica-set.js';
import { statefulSet } from './stateful-set.js';

const ADAPTERS = [deployment, replicaSet, statefulSet, daemonSet, replicationController, argoRollout];

/** Of a workload, or of the controller of a pod. */
export function adapterFor(ref: Pick<Owner, 'apiVersion' | 'kind'> | undefined): Adapter {
  return ADAPTERS.find(({ apiVersion, kind }) => kind === ref?.kind && apiVersion === ref.apiVersion) ?? custom;
}
