import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { podTemplate } from '../../deploy/sandbox/objects.js';
import { podSpecSchema, readsOf } from '../../model/kube/reference.js';
import { minReadyOf, raisedLabel } from '../../model/workload/raised.js';
import { renameSources } from '../../model/workload/template.js';
import { aWorkload, SEEDED } from '../support/model.js';

const reading = (name) => ({
  config: name,
  container: {
    env: ['configMapKeyRef', 'secretKeyRef'].map((ref) => ({ name: 'V', valueFrom: { [ref]: { name, key: 'name' } } })),
    envFrom: [{ configMapRef: { name } }, { secretRef: { name } }],
  },
  pod: {
    imagePullSecrets: [{ name: 'old' }],
    volumes: [
      { name: 'old', configMap: { name } },
      { name: 'secret', secret: { secretName: name } },
      { name: 'both', projected: { sources: [{ configMap: { name } }, { secret: { name } }] } },
    ],
  },
});

test('a rename reaches every way to read a source, and no other name', () => {
  const [before, after] = ['old', 'new'].map((name) => podTemplate('web', reading(name)).spec);
  const seen = [];
  expect(renameSources(before, (source) => seen.push(source) && 'new')).toEqual(after);
  expect(seen.sort()).toEqual(
    readsOf(podSpecSchema.parse(before))
      .map(({ source }) => source)
      .sort(),
  );
});

test.each([
  ['the names of its sources', reading('new'), true],
  [
    'a checksum',
    { ...reading('old'), podAnnotations: { 'checksum/config': '2', 'example.com/configHash': '2' } },
    true,
  ],
  ['another annotation', { ...reading('old'), podAnnotations: { 'sidecar.istio.io/inject': 'true' } }, false],
  ['its arguments', { ...reading('old'), container: { ...reading('old').container, args: ['-v'] } }, false],
])('a template that changes in %s is another, and whether it runs the same program is known', (_, options, isSame) => {
  const [before, after] = [aWorkload(reading('old')), aWorkload(options)];
  expect([before.template === after.template, before.program === after.program]).toEqual([false, isSame]);
});

test('the label of a raise is a valid one, and gives the own value back unless someone else has written the field', () => {
  const seconds = fc.integer({ min: 0, max: 999_999_999 });
  const property = fc.property(seconds, seconds, seconds, (own, to, other) => {
    const label = raisedLabel(own, to);
    expect(label).toMatch(/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/);
    expect([minReadyOf(to, label).minReady, minReadyOf(other, label).minReady]).toEqual([
      own * 1000,
      (other === to ? own : other) * 1000,
    ]);
  });
  fc.assert(property, SEEDED);
  expect(minReadyOf(599, 'from 3 to 599').minReady).toBe(3000);
});
