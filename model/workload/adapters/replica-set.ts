import { z } from 'zod';
import { creationFailure, type Adapter } from './adapter.js';

const schema = z.object({ spec: z.object({ replicas: z.number().default(1) }) });

export const replicaSet: Adapter = {
  apiVersion: 'apps/v1',
  kind: 'ReplicaSet',
  hasUniquePodNames: true,
  replacesTerminatingPods: true,
  read: (raw) => ({ desired: schema.parse(raw).spec.replicas, ...creationFailure(raw) }),
};

export const replicationController: Adapter = { ...replicaSet, apiVersion: 'v1', kind: 'ReplicationController' };
