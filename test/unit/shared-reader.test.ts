import { setImmediate as tick } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { PODS } from '../../kube/resources.js';
import { SharedReader } from '../../kube/shared-reader.js';

/** A server whose answer is the time at which it was asked, and that answers when told to. */
function slowServer() {
  const server = { now: 0, open: [], requests: 0 };
  const get = () => {
    const askedAt = server.now;
    server.requests++;
    return new Promise((resolve, reject) => server.open.push((fails) => (fails ? reject(askedAt) : resolve(askedAt))));
  };
  return Object.assign(server, { reader: new SharedReader({ get }) });
}

test('a hundred who ask at once make two requests', async () => {
  const server = slowServer();
  const answers = Promise.all(Array.from({ length: 100 }, () => server.reader.get(PODS, 'shop', 'web')));
  while (await tick(true).then(() => server.open.length)) server.open.shift()();
  expect([(await answers).length, server.requests]).toEqual([100, 2]);
});

test('no answer, and no error, is older than its question', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom('a', 'b', 'answer', 'fail'), { maxLength: 30 }), async (steps) => {
      const server = slowServer();
      const ages = [];
      for (const step of steps) {
        const askedAt = ++server.now;
        const age = (time) => askedAt - time;
        if (step.length === 1) ages.push(server.reader.get(PODS, 'shop', step).then(age, age));
        else server.open.shift()?.(step === 'fail');
        await tick();
      }
      while (await tick(true).then(() => server.open.length)) server.open.shift()();
      expect((await Promise.all(ages)).filter((age) => age > 0)).toEqual([]);
    }),
    { seed: 1 },
  ));
