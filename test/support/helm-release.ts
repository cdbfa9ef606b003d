import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { folderOf } from './files.js';

/** A chart as most are written: a ConfigMap of one key, and a Deployment with its checksum and a `minReadySeconds`. */
export function helmRelease(helm, name, key, options) {
  const podAnnotations = { 'checksum/config': '{{ sha256sum .Values.value }}' };
  const chart = folderOf({
    'Chart.yaml': { apiVersion: 'v2', name, version: '1.0.0' },
    'templates/config.yaml': configMap(name, { [key]: '{{ .Values.value }}' }),
    'templates/app.yaml': workload('Deployment', name, { spec: { minReadySeconds: 1 }, podAnnotations, ...options }),
  });
  return {
    upgrade: (value, ...flags) => helm('upgrade', '--install', name, chart, '--set-string', `value=${value}`, ...flags),
    rollback: (...flags) => helm('rollback', name, ...flags),
  };
}
