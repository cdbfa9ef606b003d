import { podTemplate, workload } from '../../deploy/sandbox/objects.js';
import { podSchema } from '../../model/kube/pod.js';
import { Digester } from '../../model/source/source.js';
import { parseWorkload } from '../../model/workload/workload.js';

/** Property tests are seeded, so that a failure can be run again. */
export const SEEDED = { seed: 20_261_225, numRuns: 300 };

export const digester = new Digester(Buffer.alloc(32, 1));
export const contentOf = (data) => digester.parse('configmap', { metadata: { name: 'web' }, data }).content;

export function aWorkload(options = {}, kind = 'ReplicaSet') {
  const raw = workload(kind, 'web', options);
  return parseWorkload('apps/v1', kind, { ...raw, metadata: { ...raw.metadata, namespace: 'shop', uid: 'web' } });
}

export function aPod(name, options = {}, fields = {}) {
  const { spec } = podTemplate('web', options);
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', controller: true }];
  const raw = {
    metadata: { name, namespace: 'shop', uid: name, ownerReferences },
    spec: { ...spec, nodeName: 'node' },
    status: { phase: 'Running' },
  };
  return { ...podSchema.parse(raw), ...fields };
}
