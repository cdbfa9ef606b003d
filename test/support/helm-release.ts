import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { folderOf } from './files.js';

/** A chart as most are written: a ConfigMap, and a Deployment with its checksum. Returns a function that runs Helm on it. */
export function helmRelease(space, options = {}) {
  const folder = folderOf();
  const podAnnotations = { 'checksum/config': '{{ sha256sum .Values.v }}' };
  const annotated = workload('Deployment', 'web', { spec: { minReadySeconds: 1 }, podAnnotations, ...options });
  mkdirSync(join(folder, 'templates'));
  writeFileSync(join(folder, 'Chart.yaml'), 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
  writeFileSync(join(folder, 'templates', 'config.yaml'), JSON.stringify(configMap('web', { v: '{{ .Values.v }}' })));
  writeFileSync(join(folder, 'templates', 'web.yaml'), JSON.stringify(annotated));
  return {
    upgrade: (v, ...flags) =>
      space.world.tool(
        'helm',
        'upgrade',
        '--install',
        'web',
        folder,
        '-n',
        space.name,
        '--set-string',
        `v=${v}`,
        ...flags,
      ),
    rollback: (...flags) => space.world.tool('helm', 'rollback', 'web', '-n', space.name, ...flags),
  };
}
