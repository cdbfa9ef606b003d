import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { splitLines, splitList } from '../../kube/json-stream.js';
import { SEEDED } from '../support/model.js';

const text = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', '\n', 'é', '🚀', 'a') });
const items = fc.array(fc.record({ name: text, nested: fc.array(fc.record({ value: text })) }));
const size = fc.integer({ min: 1, max: 40 });

async function* chunked(whole, length) {
  const bytes = Buffer.from(whole);
  for (let at = 0; at < bytes.length; at += length) yield bytes.subarray(at, at + length);
}

test('a list and a watch read the same wherever the chunks end', async () => {
  const property = fc.asyncProperty(items, text, size, async (sent, token, length) => {
    const [listed, watched] = [[], []];
    const metadata = { continue: token, nested: { deep: [1] } };
    const envelope = await splitList(chunked(JSON.stringify({ items: sent, metadata }), length), (item) =>
      listed.push(item),
    );
    await splitLines(chunked(sent.map((item) => `${JSON.stringify(item)}\n`).join(''), length), (item) =>
      watched.push(item),
    );
    expect([listed, watched, envelope.metadata]).toEqual([sent, sent, metadata]);
  });
  await fc.assert(property, SEEDED);
});

test('a list cut short is an error, which quotes none of it', async () => {
  const failure = await splitList(chunked('{"items":[{"a":1},{"password":"hush', 7), () => {}).catch((error) => error);
  expect(failure.message).toMatch(/^the API server sent a reply that is cut short or is not JSON$/);
});

test('an item that follows a number without a comma is an error', async () => {
  await expect(splitList(chunked('{"items":[1{"a":1}]}', 7), () => {})).rejects.toThrow('is not JSON');
});
