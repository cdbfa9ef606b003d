import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { nodeSchema } from '../../model/kube/node.js';
import { accepts } from '../../model/kube/placement.js';
import { podSchema } from '../../model/kube/pod.js';
import { parseQuantity } from '../../model/kube/quantity.js';
import { aPod, SEEDED } from '../support/model.js';

const TAINT = { key: 'gpu', value: 'yes', effect: 'NoSchedule' };
const requiring = (term) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
});
const named = (name) => requiring({ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] });

test.each([
  [{}, {}, true],
  [{ unschedulable: true }, {}, false],
  [{ unschedulable: true }, { tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }] }, true],
  [{ taints: [TAINT] }, {}, false],
  [{ taints: [TAINT] }, { tolerations: [{ operator: 'Exists' }] }, true],
  [{ taints: [TAINT] }, { tolerations: [{ key: 'gpu', value: 'no' }] }, false],
  [{ taints: [{ ...TAINT, effect: 'PreferNoSchedule' }] }, {}, true],
  [{}, { nodeSelector: { cores: '4' } }, false],
  [{}, requiring({ matchExpressions: [{ key: 'cores', operator: 'Gt', values: ['4'] }] }), true],
  [{}, named('a'), true],
  [{}, named('b'), false],
])('a node with %j takes a pod with %j: %s', (spec, pod, expected) => {
  const node = nodeSchema.parse({ metadata: { name: 'a', labels: { cores: '8' } }, spec });
  expect(accepts(node, aPod('web', { pod }).needs.placement)).toBe(expected);
});

test('a quantity is the same in any unit', () => {
  const property = fc.property(fc.integer({ min: 1, max: 100_000 }), (n) => {
    expect([`${n}m`, `${n}Gi`, `${n}k`].map(parseQuantity)).toEqual(
      [`${n / 1000}`, `${n * 1024}Mi`, `${n}e3`].map(parseQuantity),
    );
    expect(parseQuantity(`${n}Ki`)).toBe(n * 1024);
  });
  fc.assert(property, SEEDED);
});

test.each([
  [true, 'False', 'example.com/balancer'],
  [true, 'True', undefined],
  [false, 'False', undefined],
])('with its container ready %s and its gate %s, a pod is held by %s', (ready, status, closedGate) => {
  const pod = podSchema.parse({
    metadata: { name: 'web' },
    spec: { containers: [{ name: 'app' }], readinessGates: [{ conditionType: 'example.com/balancer' }] },
    status: { containerStatuses: [{ name: 'app', ready }], conditions: [{ type: 'example.com/balancer', status }] },
  });
  expect(pod.closedGate).toBe(closedGate);
});
