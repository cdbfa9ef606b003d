import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { rollsPods } from '../../model/apply/diff.js';
import { mayExpire } from '../../model/apply/job.js';
import { merge } from '../../model/apply/merge.js';
import { isAmong, needsOf } from '../../model/apply/needs.js';
import { declaresStatus, whyUnready, whyUnreported } from '../../model/apply/readiness.js';
import { withoutRefusedNulls } from '../../model/apply/refusal.js';
import { LAST_APPLIED } from '../../model/kube/object.js';
import { HOUR, MINUTE } from '../../model/duration.js';
import { crd } from '../support/giant-swarm.js';
import { SEEDED } from '../support/model.js';

const holding = (manager, operation, fieldsV1) => ({ manager, operation, fieldsV1 });
const keysOf = (data) => ({ 'f:data': Object.fromEntries(Object.keys(data).map((key) => [`f:${key}`, {}])) });

test("a merge gives the manifest's keys, drops the last manifest's, and keeps everybody else's", () => {
  const data = fc.dictionary(fc.constantFrom('a', 'b', 'c', 'd', 'constructor'), fc.constantFrom('1', '2'));
  const ways = fc.constantFrom(
    (last) => ({ managedFields: [holding('rollkeeper-apply', 'Apply', keysOf(last))] }),
    (last) => ({ managedFields: [holding('kubectl', 'Apply', keysOf(last))] }),
    (last) => ({ managedFields: [], annotations: { [LAST_APPLIED]: JSON.stringify({ data: last }) } }),
  );
  fc.assert(
    fc.property(data, data, data, data, ways, (last, edited, peers, wanted, recordOf) => {
      const metadata = recordOf(last);
      metadata.managedFields.push(holding('kubectl-edit', 'Update', keysOf(edited)));
      metadata.managedFields.push(holding('operator', 'Apply', keysOf(peers)));
      const live = { metadata, data: { ...last, ...edited, ...peers } };
      const stays = ([key]) => Object.hasOwn(peers, key) || !Object.hasOwn(last, key);
      const expected = { ...Object.fromEntries(Object.entries(live.data).filter(stays)), ...wanted };
      expect({ ...merge(live, { metadata: {}, data: wanted }, true).object.data }).toEqual(expected);
    }),
    SEEDED,
  );
});

test('a list entry that somebody else added outlasts the entries of the manifest, and keeps its place', () => {
  const named = (...names) => names.map((name) => ({ name }));
  const entries = (...names) => ({
    'f:env': Object.fromEntries(names.map((name) => [`k:{"name":"${name}"}`, { '.': {}, 'f:name': {} }])),
  });
  const managedFields = [holding('kubectl', 'Apply', entries('A', 'B')), holding('injector', 'Update', entries('X'))];
  const live = { metadata: { managedFields }, env: named('A', 'X', 'B') };
  expect(merge(live, { env: named('B', 'C') }, true)).toMatchObject({
    object: { env: named('X', 'B', 'C') },
    needsPatch: true,
  });
});

test.each(['{', '[]', 'null', JSON.stringify({ kind: 'Other', data: { a: '1' } })])(
  "%s in kubectl's annotation removes nothing",
  (text) => {
    const live = { kind: 'ConfigMap', metadata: { annotations: { [LAST_APPLIED]: text } }, data: { a: '1' } };
    expect(merge(live, { kind: 'ConfigMap' }, true).object.data).toEqual({ a: '1' });
  },
);

test('only the nulls that the server refused are dropped', () => {
  const refusal = (field) => ({ causes: [{ field }] });
  const manifest = { spec: { list: [{ a: null, b: null }], c: 1 } };
  expect(withoutRefusedNulls(manifest, refusal('spec.list[0].a'))).toEqual({ spec: { list: [{ b: null }], c: 1 } });
  expect(withoutRefusedNulls(manifest, refusal('spec.c'))).toBeUndefined();
});

const DATABASE = { apiVersion: 'example.com/v1', kind: 'Database' };
const condition = (type, status, observedGeneration) => ({ type, status, observedGeneration });

test.each([
  [{ conditions: [condition('Ready', 'True', 2)] }, undefined],
  [{ conditions: [condition('Ready', 'True')] }, undefined],
  [{ phase: 'Running' }, undefined],
  [{ conditions: [condition('Ready', 'True', 1)] }, 'has not seen the change'],
  [{ observedGeneration: 1, conditions: [condition('Ready', 'True')] }, 'has not seen the change'],
  [{ observedGeneration: '1', phase: 'Healthy' }, 'has not seen the change'],
  [{ conditions: [condition('Ready', 'Unknown', 2)] }, 'not ready'],
  [{ conditions: [condition('Accepted', 'True', 2), condition('Programmed', 'False', 2)] }, 'not ready'],
  [{ conditions: [condition('Installed', 'True'), condition('Healthy', 'False')] }, 'not ready'],
  [{ conditions: [condition('Accepted', 'False', 2)] }, 'Accepted is False'],
  [{ conditions: [condition('Failed', 'True', 2)] }, 'Failed is True'],
  [{ conditions: [condition('Accepted', 'True'), condition('Degraded', 'False')] }, undefined],
  [{ conditions: [condition('Available', 'True'), condition('Progressing', 'True')] }, undefined],
  [{ parents: [{ conditions: [condition('Accepted', 'False', 2)] }] }, 'Accepted is False'],
  [{ parents: [{ conditions: [condition('Accepted', 'True', 1)] }] }, 'has not seen the change'],
  [{ ancestors: [{ conditions: [condition('Accepted', 'True', 2)] }] }, undefined],
  [{ conditions: [condition('Ready', 'True'), condition('Synced', 'False')] }, 'Synced is False'],
  [{ phase: 'Provisioning' }, 'phase is Provisioning'],
  [{ ready: false }, 'not ready'],
  [{ conditions: [condition('Ready', 'True'), condition('Reconciling', 'True')] }, 'reconciling'],
  [{ phase: 'Failed' }, 'phase is Failed'],
])('a custom resource of generation 2 with the status %j: %s', (status, words) => {
  expect(whyUnready(DATABASE, { metadata: { generation: 2 }, status })?.message).toEqual(
    words && expect.stringContaining(words),
  );
});

test("a status that the CRD defaulted is not a controller's word", () => {
  const ours = holding('rollkeeper-apply', 'Apply', { 'f:spec': {} });
  const live = (...managedFields) => ({ metadata: { managedFields }, status: { phase: 'New' } });
  expect(whyUnreported(DATABASE, live(ours)).message).toContain('--skip-wait Database');
  expect(whyUnreported(DATABASE, live(ours, holding('operator', 'Update', { 'f:status': {} })))).toBeUndefined();
});

test("a CRD has a status if the schema of the object's version has one", () => {
  const definition = crd('example.com', 'Database', { schema: { properties: { status: {} } } });
  expect([
    declaresStatus(definition, 'example.com/v1'),
    declaresStatus(definition, 'example.com/v2'),
    declaresStatus(crd('example.com', 'Database'), 'example.com/v1'),
  ]).toEqual([true, false, false]);
});

test.each([
  [undefined, undefined, false],
  [0, undefined, true],
  [3600, undefined, false],
  [3600, 0, true],
])('a Job with the TTL %s that finished at %s may expire during a wait: %s', (ttl, finishedAt, expected) => {
  const finish = (time) => ({ type: 'Complete', lastTransitionTime: new Date(time).toISOString() });
  const live = { status: { conditions: finishedAt === undefined ? [] : [finish(finishedAt)] } };
  expect(mayExpire({ spec: { ttlSecondsAfterFinished: ttl } }, live, 5 * MINUTE, HOUR - MINUTE)).toBe(expected);
});

test.each([
  ['Deployment', {}, 'spec.template.spec.nodeName', true],
  ['Deployment', {}, 'spec.replicas', false],
  ['Deployment', { paused: true }, 'spec.template.spec.nodeName', false],
  ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, 'spec.template.spec.nodeName', false],
  ['ReplicaSet', {}, 'spec.template.spec.nodeName', false],
])('a %s with %j gets new pods for a change of %s: %s', (kind, spec, field, expected) => {
  expect(rollsPods({ apiVersion: 'apps/v1', kind }, { spec }, [field])).toBe(expected);
});

test('a StatefulSet needs the claims of its templates at every ordinal, and no others', () => {
  const name = fc.stringMatching(/^[ab1][-ab1]{0,3}$/);
  fc.assert(
    fc.property(name, name, fc.nat(), (set, template, ordinal) => {
      const spec = { volumeClaimTemplates: [{ metadata: { name: template } }] };
      const needs = needsOf({ apiVersion: 'apps/v1', kind: 'StatefulSet', name: set }, { metadata: {}, spec });
      const own = `${template}-${set}-${ordinal}`;
      const claims = [own, `${own}-0`, `${template}-${set}-`, `x${own}`];
      expect(claims.filter((name) => isAmong(needs, { kind: 'PersistentVolumeClaim', name }))).toEqual([own]);
      expect(isAmong(needs, { kind: 'Secret', name: own })).toBe(false);
    }),
    SEEDED,
  );
});

test("a pod needs the Secrets of its volumes' drivers, until it has finished", () => {
  const volumes = [
    { name: 'a', csi: { driver: 'any', nodePublishSecretRef: { name: 'csi' } } },
    { name: 'b', rbd: { secretRef: { name: 'rbd' } } },
    { name: 'c', azureFile: { secretName: 'azure' } },
    { name: 'd', secret: { secretName: 'optional', optional: true } },
  ];
  const needs = (phase) =>
    needsOf({ apiVersion: 'v1', kind: 'Pod' }, { metadata: {}, spec: { volumes }, status: { phase } });
  expect([needs('Pending').names, needs('Failed').names]).toEqual([['secret/csi', 'secret/rbd', 'secret/azure'], []]);
});
