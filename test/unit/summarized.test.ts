import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { summarizeEdit, isSummarized, isRecorded, namedKeys, withKeysFollowed } from '../../model/source/summarized.js';
import { baseline, staleKeys } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { aPod, contentOf, digester, SEEDED } from '../support/model.js';

const SOURCE = 'configmap/web';
const BULK = contentOf(Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`key_${n}`, ''])));

const reading = (key) => ({
  container: {
    envFrom: [],
    env: [{ name: 'V', valueFrom: { configMapKeyRef: { name: 'web', key, optional: true } } }],
  },
});
const consumers = [aPod('whole'), aPod('a', reading('a')), aPod('b', reading('b'))].map((pod) => ({
  pod,
  reads: pod.reads,
}));
const named = () => namedKeys(SOURCE, consumers);
const stalePods = (history) =>
  consumers.filter(({ pod, reads }) => staleKeys(history, pod.uid, reads).length > 0).map(({ pod }) => pod.name);

const revision = fc
  .tuple(fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('1', '2')), fc.boolean())
  .map(([data, isLarge]) => new Map([...contentOf({ ...data }), ...(isLarge ? BULK : [])]));

test('a summarized history finds the same pods stale as a whole one, and stays small', () => {
  const observed = { running: new Set(consumers.map(({ pod }) => pod.uid)), touched: new Set() };
  const check = (first, edits) => {
    let whole = baseline('shop', SOURCE, digester.keyId, first);
    let summarized = whole;
    for (const content of edits) {
      whole = recordChange(whole, { content, observed }, consumers);
      const known = withKeysFollowed(summarized, content, named);
      summarized = recordChange(known, summarizeEdit(known, { content, observed }, named), consumers);
      expect(stalePods(summarized)).toEqual(stalePods(whole));
      expect([isRecorded(summarized, content), summarized.content.size < 10]).toEqual([true, true]);
    }
    expect(isSummarized(summarized.content)).toBe([first, ...edits].some(({ size }) => size >= BULK.size));
  };
  fc.assert(fc.property(revision, fc.array(revision, { minLength: 1, maxLength: 4 }), check), {
    ...SEEDED,
    numRuns: 60,
  });
});
