import { crd } from '../giant-swarm.js';
import { object } from '../sets.js';
import { WORKLOAD_EDITS } from './workload-edits.js';

const RBAC = 'rbac.authorization.k8s.io';
const kind = (apiVersion, name, base) => (fields) => ({ ...object(apiVersion, name, ''), ...base, ...fields });
const withSpec = (apiVersion, name, base) => (spec) => object(apiVersion, name, '', { spec: { ...base, ...spec } });

const configMap = kind('v1', 'ConfigMap');
const metadata = (fields) => configMap({ metadata: fields });
const secret = kind('v1', 'Secret');
const account = kind('v1', 'ServiceAccount');
const role = kind(`${RBAC}/v1`, 'Role');
const binding = kind(`${RBAC}/v1`, 'RoleBinding', { roleRef: { apiGroup: RBAC, kind: 'Role', name: 'a' } });
const service = withSpec('v1', 'Service', { selector: { app: 'web' }, ports: [{ port: 80 }] });
const ingress = withSpec('networking.k8s.io/v1', 'Ingress', {
  defaultBackend: { service: { name: 'a', port: { number: 80 } } },
});
const policy = withSpec('networking.k8s.io/v1', 'NetworkPolicy', { podSelector: {} });
const budget = withSpec('policy/v1', 'PodDisruptionBudget', { selector: { matchLabels: { app: 'web' } } });
const autoscaler = withSpec('autoscaling/v2', 'HorizontalPodAutoscaler', {
  maxReplicas: 5,
  scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'absent' },
});
const claim = withSpec('v1', 'PersistentVolumeClaim', {
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1Gi' } },
});
const quota = withSpec('v1', 'ResourceQuota');
const custom = withSpec('differential.example.com/v1', 'Thing');
const namespace = (fields) => ({ ...object('v1', 'Namespace', ''), metadata: fields });
const clusterRole = kind(`${RBAC}/v1`, 'ClusterRole');
const clusterBinding = kind(`${RBAC}/v1`, 'ClusterRoleBinding', {
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'absent' },
});
const storageClass = kind('storage.k8s.io/v1', 'StorageClass', { provisioner: 'example.com/disk' });
const priorityClass = kind('scheduling.k8s.io/v1', 'PriorityClass', { value: 1 });
/** With no rules, it is never called. */
const webhook = (fields) =>
  object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', '', {
    webhooks: [
      {
        name: 'check.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace: 'absent', name: 'absent' } },
        ...fields,
      },
    ],
  });

const listeners = {
  type: 'array',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['name'],
  items: {
    type: 'object',
    required: ['name'],
    properties: { name: { type: 'string' }, port: { type: 'integer', default: 80 } },
  },
};
const properties = {
  size: { type: 'string', default: 'small' },
  note: { type: 'string' },
  tls: { type: 'object', properties: { secret: { type: 'string' } } },
  listeners,
  values: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
};
export const THING = crd('differential.example.com', 'Thing', {
  schema: { properties: { spec: { type: 'object', properties } } },
});

const rule = (...verbs) => ({ apiGroups: [''], resources: ['pods'], verbs });
const users = (...names) => ({ subjects: names.map((name) => ({ kind: 'User', name })) });
const dns = (...protocols) => ({
  ports: protocols.map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol })),
});
const cpu = (target) => ({ metrics: [{ type: 'Resource', resource: { name: 'cpu', target } }] });

const OTHER_EDITS = [
  ['key', configMap, { data: { CART: 'on', DEBUG: 'on' } }, { data: { CART: 'on' } }],
  ['value', configMap, { data: { a: '1' } }, { data: { a: '' } }],
  ['all keys', configMap, { data: { a: '1' } }, {}],
  ['data null', configMap, { data: { a: '1' } }, { data: null }],
  ['data empty', configMap, { data: { a: '1' } }, { data: {} }],
  ['key to binary', configMap, { data: { a: '1' } }, { binaryData: { a: 'MQ==' } }],
  ['immutable', configMap, { data: { a: '1' } }, { data: { a: '2' }, immutable: true }],
  ['label', metadata, { labels: { a: '1', b: '2' } }, { labels: { a: '1' } }],
  ['labels null', metadata, { labels: { a: '1' } }, { labels: null }],
  ['annotations', metadata, { annotations: { a: '1' } }, {}],
  ['finalizer', metadata, { finalizers: ['example.com/a', 'example.com/b'] }, { finalizers: ['example.com/b'] }],
  ['Secret key', secret, { data: { a: 'MQ==', b: 'Mg==' } }, { data: { a: 'Mw==' } }],
  ['Secret as text', secret, { data: { a: 'MQ==' } }, { stringData: { a: '2' } }],
  ['Secret text key', secret, { stringData: { a: '1', b: '2' } }, { stringData: { a: '1' } }],
  ['Secret type', secret, { type: 'Opaque', data: { a: 'MQ==' } }, { data: { a: 'MQ==' } }],
  ['token', account, { automountServiceAccountToken: false, imagePullSecrets: [{ name: 'a' }] }, {}],
  ['rules', role, { rules: [rule('get'), rule('list', 'watch')] }, { rules: [rule('list')] }],
  ['no rules', role, { rules: [rule('get')] }, { rules: null }],
  ['subjects', binding, users('a', 'b'), users('b')],
  ['Service port', service, {}, { ports: [{ port: 81 }] }],
  ['Service named port', service, { ports: [{ name: 'a', port: 80 }] }, { ports: [{ name: 'a', port: 81 }] }],
  [
    'Service second port',
    service,
    {},
    {
      ports: [
        { name: 'a', port: 80 },
        { name: 'b', port: 81 },
      ],
    },
  ],
  ['Service target', service, { ports: [{ port: 80, targetPort: 'http' }] }, {}],
  ['Service both protocols', service, dns('TCP'), dns('TCP', 'UDP')],
  ['Service selector', service, { selector: { app: 'web', track: 'a' } }, {}],
  ['Service NodePort', service, {}, { type: 'NodePort' }],
  [
    'Service null port',
    service,
    { type: 'NodePort' },
    { type: 'NodePort', clusterIP: null, ports: [{ port: 80, nodePort: null }] },
  ],
  ['Service blank address', service, { clusterIP: '' }, { clusterIP: '', ports: [{ port: 81 }] }],
  ['Service LoadBalancer', service, { type: 'ClusterIP' }, { type: 'LoadBalancer', externalTrafficPolicy: 'Local' }],
  ['Service ExternalName', service, {}, { type: 'ExternalName', externalName: 'example.com' }],
  ['Service affinity', service, { sessionAffinity: 'ClientIP' }, {}],
  ['Service headless', service, {}, { clusterIP: 'None' }],
  ['Ingress tls', ingress, { tls: [{ hosts: ['a.example.com'] }], ingressClassName: 'a' }, {}],
  ['Ingress port', ingress, {}, { defaultBackend: { service: { name: 'a', port: { name: 'http' } } } }],
  ['policy selector', policy, { podSelector: { matchLabels: { a: '1' } } }, {}],
  ['policy egress', policy, { egress: [{}], policyTypes: ['Egress'] }, { ingress: [{}] }],
  ['budget', budget, { minAvailable: 1 }, { maxUnavailable: '50%' }],
  [
    'autoscaler target',
    autoscaler,
    cpu({ type: 'Utilization', averageUtilization: 50 }),
    cpu({ type: 'AverageValue', averageValue: '1' }),
  ],
  [
    'autoscaler behaviour',
    autoscaler,
    { minReplicas: 2, behavior: { scaleDown: { stabilizationWindowSeconds: 60 } } },
    {},
  ],
  ['claim mode', claim, { volumeMode: 'Filesystem' }, {}],
  [
    'quota',
    quota,
    { hard: { replicationcontrollers: 5, 'count/leases.coordination.k8s.io': 1 } },
    { hard: { replicationcontrollers: '6' } },
  ],
  ['Namespace label', namespace, { labels: { team: 'a', tier: '1' } }, { labels: { team: 'b' } }],
  ['ClusterRole rules', clusterRole, { rules: [rule('get'), rule('list')] }, { rules: [rule('watch')] }],
  ['cluster subjects', clusterBinding, users('a'), {}],
  ['StorageClass expansion', storageClass, { allowVolumeExpansion: true, mountOptions: ['ro'] }, {}],
  ['PriorityClass description', priorityClass, { description: 'a' }, {}],
  ['webhook policy', webhook, { failurePolicy: 'Ignore', objectSelector: { matchLabels: { a: '1' } } }, {}],
  ['webhook address', webhook, {}, { clientConfig: { url: 'https://127.0.0.1:1/' } }],
  ['key beside that of another', configMap, { data: { a: '1', b: '2' } }, { data: { a: '1' } }, { data: { c: '3' } }],
  ['value changed by hand', configMap, { data: { a: '1' } }, { data: { a: '1', b: '2' } }, { data: { a: '3' } }],
  ['key removed by hand', configMap, { data: { a: '1' } }, { data: { a: '1', b: '2' } }, { data: { a: null } }],
  [
    'webhook with an injected CA',
    webhook,
    { timeoutSeconds: 5 },
    {},
    { webhooks: [{ name: 'check.example.com', clientConfig: { caBundle: 'Cg==' } }] },
  ],
  ['custom field', custom, { size: 'large', note: 'a' }, {}],
  ['custom empty list', custom, { listeners: [{ name: 'a' }] }, { listeners: [] }],
  ['custom empty values', custom, { values: { a: { b: 1 } } }, { values: { a: {} } }],
  ['custom null', custom, { note: 'a' }, { note: null }],
  ['custom null map', custom, { tls: { secret: 'a' } }, { tls: null }],
  ['custom empty map', custom, { tls: { secret: 'a' } }, { tls: {} }],
  ['custom entry', custom, { listeners: [{ name: 'a', port: 1 }, { name: 'b' }] }, { listeners: [{ name: 'a' }] }],
  ['custom values', custom, { values: { a: { b: 1, c: [1, 2] }, d: 1 } }, { values: { a: { c: [2] }, d: { e: 1 } } }],
];

/** Each edit, and its undoing. */
export const EDITS = [...WORKLOAD_EDITS, ...OTHER_EDITS].flatMap(([title, make, one, other, meanwhile]) => [
  { title, meanwhile, before: make(one), after: make(other) },
  { title: `${title}, undone`, meanwhile, before: make(other), after: make(one) },
]);
