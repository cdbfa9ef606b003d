import { parseAllDocuments } from 'yaml';
import { renderChart } from '../../deploy/helm.js';
import { hasCode } from '../../kube/errors.js';
import { eventually } from './process.js';

export const SYSTEM = 'rollkeeper-system';
export const objectsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());

/** The values that grant what these flags of the worker need. */
export function valuesFor(flags) {
  return {
    watchSecrets: flags.includes('--watch-secrets'),
    watchCsiSecrets: flags.includes('--watch-csi-secrets'),
    ...(flags.includes('--snapshot-secrets') && { rollback: { enabled: true, secrets: true } }),
    versionedConfig: { enabled: flags.includes('--versioned-config') },
    reportHealth: { enabled: flags.includes('--report-health') },
    nodeRefresh: { enabled: flags.includes('--node-refresh') },
    manifestApply: { enabled: flags.includes('--manifest-apply'), clusterRole: 'cluster-admin' },
  };
}

/** Installs the chart's CRDs and roles, and returns a kubeconfig for its service account. */
export async function installRoles(sandbox, values = {}) {
  const objects = objectsIn(await renderChart(values)).filter(({ kind }) =>
    /Role|Definition|ServiceAccount/.test(kind),
  );
  for (const name of new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? [])))
    await sandbox.createNamespace(name).catch((error) => hasCode(error, 409) || Promise.reject(error));
  await sandbox.apply('', ...objects);
  await eventually(() =>
    sandbox.api.transport.json({ method: 'GET', path: '/apis/autoapply.io/v1alpha1/restartrecords' }),
  );
  return sandbox.controlPlane.writeKubeconfig('worker', await workerToken(sandbox));
}

export async function workerToken({ api }, namespace = SYSTEM) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/rollkeeper/token`;
  return (await api.transport.json({ method: 'POST', path, body: { spec: { expirationSeconds: 86_400 } } })).status
    .token;
}
