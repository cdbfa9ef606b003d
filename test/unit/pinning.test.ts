import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { baseline, historyManifest, historyName, historySchema, pinnedPods } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { writerOf } from '../../model/source/writer.js';
import { aPod, contentOf, digester, SEEDED } from '../support/model.js';

const T = 1_000_000;
const start = (data = { v: '1' }) => baseline('shop', 'configmap/web', digester.keyId, contentOf(data));
const pod = (name, createdAt, fields = {}) => aPod(name, {}, { createdAt, ...fields });
const change = (history, data, pods, more = {}) =>
  recordChange(
    history,
    { content: contentOf(data), writtenAt: T, ...more },
    pods.map((one) => ({ pod: one, reads: one.reads })),
  );

test('only a pod that provably started after the edit is left unpinned', () => {
  const pods = [
    pod('before', T - 1000),
    pod('same-second', T),
    pod('after', T + 1000),
    pod('unscheduled', T - 1000, { node: undefined }),
  ];
  expect(pinnedPods(change(start(), { v: '2' }, pods))).toEqual(['before', 'same-second']);
});

test('a removed key leaves no time, so every pod is in doubt', () => {
  expect(pinnedPods(change(start({ v: '1', w: '1' }), { v: '1' }, [pod('after', T + 1000)]))).toEqual(['after']);
});

test('an undo does not clear a pod that may have started on either side of the edit', () => {
  const pods = [pod('before', T - 1000), pod('same-second', T)];
  expect(pinnedPods(change(change(start(), { v: '2' }, pods), { v: '1' }, pods, { writtenAt: T + 5000 }))).toEqual([
    'same-second',
  ]);
});

test('an edit and its undo, seen together, pin the pod that started between them', () => {
  const observed = { running: new Set(['before']), touched: new Set(['v']) };
  expect(
    pinnedPods(change(start(), { v: '1' }, [pod('before', T - 9000), pod('between', T - 1000)], { observed })),
  ).toEqual(['between']);
});

test('a pod that the arrival of its source let start is current, even if its start was heard of first', () => {
  const started = (name, startedAt) => pod(name, T - 9000, { containers: [{ name: 'web', startedAt, restarts: 0 }] });
  const absent = baseline('shop', 'configmap/web', digester.keyId, undefined);
  const observed = { running: new Set(['waited', 'older']), touched: new Set(['v']), firstWrittenAt: T };
  const pods = [started('waited', T), started('older', T - 5000)];
  expect(pinnedPods(change(absent, { v: '1' }, pods, { observed }))).toEqual(['older']);
});

test('the writer of a change owns its keys, or wrote last if they were removed', () => {
  const entry = (manager, second, fieldsV1) => ({ manager, time: new Date(second * 1000).toISOString(), fieldsV1 });
  const managedFields = [
    entry('helm', 10, { 'f:data': { 'f:a': {} } }),
    entry('release-job', 20, { 'f:data': { 'f:b': {} } }),
    entry('labeller', 30, { 'f:metadata': {} }),
  ];
  const of = (keys, lastKnownWrite = 0) => writerOf({ metadata: { managedFields } }, keys, lastKnownWrite);
  expect([of(['a']), of(['a', 'b']), of(['gone'], 20_000), of(['gone'], 30_000)]).toEqual([
    'helm',
    'release-job',
    'labeller',
    undefined,
  ]);
});

test('a pod from the second of the edit is current when its template has a new config hash', () => {
  const pods = [
    pod('old', T - 1000, { checksums: 'a' }),
    pod('scaled-up', T, { checksums: 'a' }),
    pod('new', T, { checksums: 'b' }),
  ];
  expect(pinnedPods(change(start(), { v: '2' }, pods))).toEqual(['old', 'scaled-up']);
});

test('a history has the same bytes in any order of keys and pods, and reads back whole', () => {
  const data = fc.dictionary(fc.constantFrom('a', 'B', '10', '9', '__proto__'), fc.string());
  const pods = [pod('x', 0), pod('y', 0)];
  const reversed = (map) => Object.fromEntries(Object.entries(map).reverse());
  fc.assert(
    fc.property(data, data, (before, after) => {
      const history = change(start(before), after, pods);
      const text = JSON.stringify(historyManifest(history));
      expect(JSON.stringify(historyManifest(change(start(reversed(before)), reversed(after), pods.toReversed())))).toBe(
        text,
      );
      expect(historySchema.parse(JSON.parse(text))).toEqual({ ...history, resourceVersion: '' });
    }),
    SEEDED,
  );
});

test('the longest names get valid history names that differ', () => {
  const names = ['a', 'b'].map((last) => historyName(`configmap/${'n'.repeat(252)}${last}`));
  expect(new Set(names).size).toBe(2);
  for (const name of names) expect(name).toMatch(/^[a-z0-9][-a-z0-9]{1,251}[a-z0-9]$/);
});
