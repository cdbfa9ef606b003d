/**
 * Each edit is a title, a maker, what it is given before and after, and perhaps a patch that somebody else sends in
 * between. No object here ever gets a pod.
 */
import { object } from '../sets.js';

const labels = { app: 'web' };
const APP = { name: 'app', image: 'app:1' };
const template = ({ metadata, container, ...pod } = {}) => ({
  metadata: { labels, ...metadata },
  spec: { containers: [{ ...APP, ...container }], ...pod },
});
const workload =
  (kind, base) =>
  ({ pod, ...spec }) =>
    object('apps/v1', kind, '', {
      spec: { ...base, selector: { matchLabels: labels }, template: template(pod), ...spec },
    });

export const deployment = workload('Deployment', { replicas: 0, paused: true });
const statefulSet = workload('StatefulSet', { replicas: 0, serviceName: 'db' });
const daemonSet = ({ pod, ...spec }) =>
  workload('DaemonSet')({ ...spec, pod: { nodeSelector: { no: 'node' }, ...pod } });
const pod = (fields) => deployment({ pod: fields });
const container = (fields) => pod({ container: fields });
const jobSpec = ({ pod, ...spec } = {}) => ({ ...spec, template: template({ restartPolicy: 'Never', ...pod }) });
const job = (spec) => object('batch/v1', 'Job', '', { spec: jobSpec({ suspend: true, ...spec }) });
const cronJob = ({ job, ...spec }) =>
  object('batch/v1', 'CronJob', '', {
    spec: { schedule: '0 0 * * *', suspend: true, jobTemplate: { spec: jobSpec(job) }, ...spec },
  });
const barePod = (fields) => ({
  ...object('v1', 'Pod', ''),
  spec: template({ schedulingGates: [{ name: 'a' }], ...fields }).spec,
});

const env = (...names) => ({ env: names.map((name) => ({ name, value: name.toLowerCase() })) });
const variable = (source) => ({ env: [{ name: 'A', ...source }] });
const ports = (...entries) => ({ ports: entries });
const volume = (source) => ({ volumes: [{ name: 'v', ...source }] });
const mounts = (...volumeMounts) => ({ ...volume({ emptyDir: {} }), container: { volumeMounts } });
const rolling = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 2 } };
const http = { httpGet: { port: 80 } };
const claims = (storage) => ({
  volumeClaimTemplates: [
    { metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } } },
  ],
});
const zone = { nodeSelectorTerms: [{ matchExpressions: [{ key: 'zone', operator: 'Exists' }] }] };
const spread = (topologyKey) => ({
  topologySpreadConstraints: [{ topologyKey, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
});
const inTemplate = (template) => ({ spec: { template } });
const inApp = (fields) => inTemplate({ spec: { containers: [{ name: 'app', ...fields }] } });

export const WORKLOAD_EDITS = [
  ['image', container, {}, { image: 'app:2' }],
  ['image to latest', container, {}, { image: 'app:latest' }],
  ['pull policy', container, { imagePullPolicy: 'Always' }, {}],
  ['container name', container, {}, { name: 'main' }],
  ['args', container, { args: ['a', 'b'], command: ['run'] }, { args: ['b'] }],
  ['env entry', container, env('A', 'B', 'C'), env('A', 'C')],
  ['env order', container, env('A', 'B', 'C'), env('C', 'A', 'B')],
  ['env', container, env('A'), {}],
  ['env null', container, env('A'), { env: null }],
  ['env empty', container, env('A'), { env: [] }],
  ['env blank value', container, variable({ value: 'a' }), variable({ value: '' })],
  ['env repeated', container, env('A', 'B'), env('A', 'B', 'A')],
  ['env repeated throughout', container, env('A', 'A', 'B'), { ...env('A', 'A'), image: 'app:2' }],
  [
    'env source',
    container,
    variable({ value: 'a' }),
    variable({ valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }),
  ],
  [
    'env reference',
    container,
    variable({ valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }),
    variable({ valueFrom: { configMapKeyRef: { name: 'c', key: 'k' } } }),
  ],
  ['envFrom', container, { envFrom: [{ configMapRef: { name: 'c' } }] }, { envFrom: [{ secretRef: { name: 's' } }] }],
  ['port number', container, ports({ name: 'http', containerPort: 80 }), ports({ name: 'http', containerPort: 81 })],
  ['port protocol', container, ports({ containerPort: 53 }), ports({ containerPort: 53, protocol: 'UDP' })],
  ['port default', container, ports({ containerPort: 80 }), ports({ containerPort: 80, protocol: 'TCP' })],
  [
    'port repeated',
    container,
    ports({ name: 'http', containerPort: 80 }, { name: 'metrics', containerPort: 80 }),
    { ...ports({ name: 'http', containerPort: 80 }, { name: 'metrics', containerPort: 80 }), image: 'app:2' },
  ],
  ['probe', container, { livenessProbe: { ...http, periodSeconds: 5 } }, {}],
  ['probe null', container, { livenessProbe: http }, { livenessProbe: null }],
  ['probe period', container, { livenessProbe: { ...http, periodSeconds: 5 } }, { livenessProbe: http }],
  ['probe handler', container, { readinessProbe: http }, { readinessProbe: { tcpSocket: { port: 80 } } }],
  [
    'hook handler',
    container,
    { lifecycle: { preStop: http } },
    { lifecycle: { preStop: { exec: { command: ['a'] } } } },
  ],
  [
    'limits',
    container,
    { resources: { limits: { cpu: 1 }, requests: { cpu: 0.5 } } },
    { resources: { requests: { cpu: '500m' } } },
  ],
  ['resources empty', container, { resources: { limits: { memory: '1024Mi' } } }, { resources: {} }],
  ['resources null', container, { resources: { limits: { memory: '1Gi' } } }, { resources: null }],
  [
    'capabilities',
    container,
    { securityContext: { capabilities: { drop: ['ALL'] }, runAsUser: 1 } },
    { securityContext: { runAsUser: 1 } },
  ],
  ['sidecar', pod, { containers: [APP, { name: 'proxy', image: 'proxy:1' }] }, {}],
  ['sidecar first', pod, { containers: [{ name: 'proxy', image: 'proxy:1' }, APP] }, {}],
  ['init container', pod, { initContainers: [{ name: 'init', image: 'init:1' }] }, {}],
  ['volume', pod, volume({ configMap: { name: 'c' } }), {}],
  ['volume source', pod, volume({ configMap: { name: 'c' } }), volume({ secret: { secretName: 's' } })],
  ['volume to claim', pod, volume({ emptyDir: {} }), volume({ persistentVolumeClaim: { claimName: 'c' } })],
  ['volume default', pod, volume({}), volume({ hostPath: { path: '/a' } })],
  [
    'volume items',
    pod,
    volume({ configMap: { name: 'c', defaultMode: 256, items: [{ key: 'a', path: 'a' }] } }),
    volume({ configMap: { name: 'c' } }),
  ],
  ['mount path', pod, mounts({ name: 'v', mountPath: '/a' }), mounts({ name: 'v', mountPath: '/b' })],
  ['mount option', pod, mounts({ name: 'v', mountPath: '/a', readOnly: true }), mounts({ name: 'v', mountPath: '/a' })],
  ['node selector', pod, { nodeSelector: { a: '1', b: '2' } }, { nodeSelector: { a: '1' } }],
  ['affinity', pod, { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: zone } } }, {}],
  ['tolerations', pod, { tolerations: [{ key: 'a' }, { key: 'b' }] }, { tolerations: [{ key: 'b' }] }],
  ['spread', pod, spread('zone'), spread('rack')],
  ['pull secrets', pod, { imagePullSecrets: [{ name: 'a' }] }, { imagePullSecrets: [{ name: 'b' }] }],
  [
    'pull secret repeated',
    pod,
    { imagePullSecrets: [{ name: 'a' }] },
    { imagePullSecrets: [{ name: 'a' }, { name: 'a' }] },
  ],
  ['account', pod, { serviceAccountName: 'a' }, { serviceAccountName: 'b' }],
  ['no account', pod, { serviceAccountName: 'a' }, {}],
  ['host network', pod, { hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' }, {}],
  ['pod security', pod, { securityContext: { runAsUser: 1, seccompProfile: { type: 'RuntimeDefault' } } }, {}],
  ['pod annotations', pod, { metadata: { annotations: { a: '1' } } }, {}],
  ['pod label', pod, { metadata: { labels: { ...labels, a: '1' } } }, { metadata: { creationTimestamp: null } }],
  ['image set by hand', container, {}, env('A'), inApp({ image: 'app:hotfix' })],
  ['env beside one set by hand', container, env('A', 'B'), env('A'), inApp(env('DEBUG'))],
  ['env changed by hand', container, env('B', 'A'), env('B'), inApp(variable({ value: 'hotfix' }))],
  [
    'after an injected sidecar',
    container,
    env('A'),
    {},
    inTemplate({ spec: { containers: [{ name: 'proxy', image: 'proxy:1' }] } }),
  ],
  [
    'after a rollout restart',
    pod,
    { metadata: { annotations: { a: '1', b: '2' } } },
    { metadata: { annotations: { a: '1' } } },
    inTemplate({ metadata: { annotations: { 'kubectl.kubernetes.io/restartedAt': '2026-01-01T00:00:00Z' } } }),
  ],
  ['Recreate from the default', deployment, {}, { strategy: { type: 'Recreate' } }],
  ['Recreate from limits', deployment, { strategy: rolling }, { strategy: { type: 'Recreate' } }],
  ['Recreate with null', deployment, {}, { strategy: { type: 'Recreate', rollingUpdate: null } }],
  ['surge', deployment, { strategy: rolling }, { strategy: { rollingUpdate: { maxSurge: 3 } } }],
  ['strategy empty', deployment, { strategy: rolling }, { strategy: {} }],
  ['defaulted limits', deployment, { revisionHistoryLimit: 2, minReadySeconds: 5 }, {}],
  [
    'selector',
    deployment,
    {},
    { selector: { matchLabels: { app: 'b' } }, pod: { metadata: { labels: { app: 'b' } } } },
  ],
  ['StatefulSet OnDelete', statefulSet, {}, { updateStrategy: { type: 'OnDelete' } }],
  ['StatefulSet partition', statefulSet, { updateStrategy: { rollingUpdate: { partition: 1 } } }, {}],
  ['StatefulSet with claims', statefulSet, claims('1Gi'), { ...claims('1Gi'), pod: { container: env('A') } }],
  ['StatefulSet claim size', statefulSet, claims('1Gi'), claims('2Gi')],
  ['StatefulSet retention', statefulSet, { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } }, {}],
  ['DaemonSet OnDelete', daemonSet, { updateStrategy: rolling }, { updateStrategy: { type: 'OnDelete' } }],
  ['DaemonSet env', daemonSet, { pod: { container: env('A', 'B') } }, { pod: { container: env('B') } }],
  ['Job deadline', job, { activeDeadlineSeconds: 600, ttlSecondsAfterFinished: 0 }, {}],
  ['Job image', job, {}, { pod: { container: { image: 'app:2' } } }],
  ['CronJob policy', cronJob, { concurrencyPolicy: 'Forbid', timeZone: 'Etc/UTC' }, { schedule: '1 1 * * *' }],
  [
    'CronJob volume',
    cronJob,
    { job: { pod: volume({ emptyDir: {} }) } },
    { job: { pod: volume({ secret: { secretName: 's' } }) } },
  ],
  [
    'Pod image',
    barePod,
    mounts({ name: 'v', mountPath: '/a' }),
    { ...volume({ emptyDir: {} }), container: { image: 'app:2', volumeMounts: [{ name: 'v', mountPath: '/a' }] } },
  ],
  [
    'Pod toleration',
    barePod,
    { tolerations: [{ key: 'a' }] },
    { tolerations: [{ key: 'a' }], activeDeadlineSeconds: 600 },
  ],
];
