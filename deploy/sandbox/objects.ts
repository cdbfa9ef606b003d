/** Small manifests for the demo, the tests and the benchmarks. */
import type { V1PodSpec } from '@kubernetes/client-node';
import { READY_AFTER } from './kubelet.js';

export interface AppOptions {
  replicas?: number;
  /** The ConfigMap that it takes its environment from. The default is one of its own name. */
  config?: string;
  readyAfter?: string;
  /** The default is a readiness probe. */
  probe?: boolean;
  /** The length of its preStop hook, in seconds. */
  preStop?: number;
  annotations?: Record<string, string>;
  podAnnotations?: Record<string, string>;
  /** Merged over the workload's spec, the pod's spec and the container. */
  spec?: object;
  pod?: Partial<V1PodSpec>;
  container?: object;
}

export function configMap(name: string, data: Record<string, string>, metadata: object = {}): object {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

export function podTemplate(
  name: string,
  { config = name, readyAfter, probe = true, preStop, podAnnotations, pod, container }: AppOptions = {},
): { metadata: object; spec: object } {
  return {
    metadata: {
      labels: { app: name },
      annotations: { ...podAnnotations, ...(readyAfter && { [READY_AFTER]: readyAfter }) },
    },
    spec: {
      containers: [
        {
          name: 'app',
          image: 'app:1',
          envFrom: [{ configMapRef: { name: config } }],
          ...(probe && { readinessProbe: { httpGet: { port: 8080 } } }),
          ...(preStop && { lifecycle: { preStop: { sleep: { seconds: preStop } } } }),
          ...container,
        },
      ],
      ...pod,
    },
  };
}

export function workload(
  kind: 'Deployment' | 'StatefulSet' | 'DaemonSet' | 'ReplicaSet',
  name: string,
  options: AppOptions = {},
): object {
  const { replicas = 4, annotations, spec } = options;
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, annotations },
    spec: {
      ...(kind !== 'DaemonSet' && { replicas }),
      selector: { matchLabels: { app: name } },
      template: podTemplate(name, options),
      ...spec,
    },
  };
}

/** For a pod's spec: no two pods of this app share a node. With a `node`, the second has nowhere to go. */
export function oneToANode(app: string, node?: string): Partial<V1PodSpec> {
  const topologyKey = 'kubernetes.io/hostname';
  const term = { topologyKey, labelSelector: { matchLabels: { app } } };
  return {
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
    ...(node && { nodeSelector: { [topologyKey]: node } }),
  };
}

export function budget(name: string, spec: object, app = name): object {
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name },
    spec: { selector: { matchLabels: { app } }, ...spec },
  };
}

export function policy(name: string, spec: object): object {
  return { apiVersion: 'autoapply.io/v1alpha1', kind: 'AutoApplyConfig', metadata: { name }, spec };
}
