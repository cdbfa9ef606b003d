import { createContext, runInContext } from 'node:vm';
import { expect } from '@jest/globals';
import fc from 'fast-check';
import { messageOf, PlainError } from '../../model/errors.js';

export const SETTINGS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 200) };

/** Valid samples, spliced with each other, with the grammar's own tokens, with long runs of those, and with any text. */
export function mutationsOf(samples, tokens) {
  const token = fc.constantFrom(...tokens);
  // Long runs take most of the time, so the longer, the rarer.
  const length = fc.noBias(fc.nat(24)).map((roll) => (roll === 24 ? 30_000 : roll > 20 ? 3000 : 70));
  const run = fc.tuple(token, length).map(([text, size]) => text.repeat(size / text.length));
  const insert = fc.oneof(
    { arbitrary: token, weight: 12 },
    fc.constantFrom(...samples),
    fc.string({ unit: 'binary', maxLength: 3 }),
    run,
  );
  const splices = fc.array(fc.tuple(fc.noBias(fc.nat(1000)), fc.nat(4), insert), { maxLength: 4 });
  return fc.tuple(fc.constantFrom(...samples), splices).map(([sample, edits]) =>
    edits.reduce((text, [place, cut, added]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + added + text.slice(at + cut);
    }, sample),
  );
}

/** Valid samples, in which some parts are gone, or are values of any other type. */
export function damaged(samples) {
  const odd = fc.constantFrom(undefined, null, '', -1, 0.5, 1e300, [], {}, [null], '__proto__', '😀'.repeat(150));
  const edit = fc.tuple(fc.noBias(fc.nat(1000)), fc.oneof(odd, fc.jsonValue({ maxDepth: 2 })));
  const placesIn = (value) =>
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, inner]) => [
      [value, key],
      ...placesIn(inner),
    ]);
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) => {
    const holder = structuredClone({ sample });
    for (const [place, value] of edits) {
      const places = placesIn(holder);
      const [parent, key] = places[place % places.length];
      parent[key] = structuredClone(value);
    }
    return JSON.parse(JSON.stringify(holder)).sample;
  });
}

/** Schemas and annotation readers turn whatever is thrown into a message, a slip of our own included. */
export function expectNoSlip(messages) {
  const slip = /Cannot (read prop|convert|destructure)|is not (a function|iterable)|call stack|Invalid time value/;
  expect(messages.filter((message) => slip.test(message))).toEqual([]);
}

export function fuzz(inputs, parse, isClear = (error) => error instanceof PlainError) {
  const context = createContext({ parse });
  let accepted = 0;
  const check = (input) => {
    try {
      // The limit is there to turn a hang into a failure.
      runInContext('parse(input)', Object.assign(context, { input }), { timeout: 20_000 });
      accepted++;
    } catch (error) {
      if (!isClear(error)) throw error;
      expectNoSlip([messageOf(error)]);
    }
  };
  fc.assert(fc.property(inputs, check), SETTINGS);
  expect(accepted).toBeGreaterThan(SETTINGS.numRuns / 20);
}
