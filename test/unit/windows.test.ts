import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { configSchema, mergePolicy } from '../../model/policy/policy.js';
import { nextOpening, parseSchedule } from '../../model/policy/windows.js';
import { SEEDED } from '../support/model.js';

const HOUR = 3_600_000;
const schedule = (...windows) => parseSchedule(JSON.stringify(windows));
const merged = (...specs) =>
  mergePolicy(
    specs.map((spec) => configSchema.parse({ metadata: { name: 'a' }, spec })),
    'system',
  );

test('the next opening is the first hour at which every schedule has a window open', () => {
  const window = fc.record({ from: fc.nat(23), hours: fc.integer({ min: 1, max: 12 }) });
  const schedules = fc.array(fc.array(window, { minLength: 1, maxLength: 2 }), { maxLength: 3 });
  fc.assert(
    fc.property(schedules, fc.nat(48), (all, start) => {
      const isOpen = (hour) =>
        all.every((windows) => windows.some(({ from, hours }) => (hour - from + 24) % 24 < hours));
      const expected = Array.from({ length: 24 }, (_, n) => start + n).find(isOpen);
      const parsed = all.map((windows) =>
        schedule(...windows.map(({ from, hours }) => ({ cron: `0 ${from} * * *`, duration: `${hours}h` }))),
      );
      const day = Date.UTC(2027, 0, 1);
      expect(nextOpening(parsed, day + start * HOUR)).toBe(expected === undefined ? undefined : day + expected * HOUR);
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test('a window follows its time zone into summer time', () => {
  const berlin = [schedule({ cron: '0 22 * * *', duration: '1h', timeZone: 'Europe/Berlin' })];
  const opening = (day) => new Date(nextOpening(berlin, Date.parse(`${day}T12:00Z`))).toISOString();
  expect([opening('2027-03-27'), opening('2027-03-28')]).toEqual([
    '2027-03-27T21:00:00.000Z',
    '2027-03-28T20:00:00.000Z',
  ]);
});

test.each([
  [{ cron: '0 0 30 2 *', duration: '1h' }, 'never comes'],
  [{ cron: '2027-01-01T00:00:00', duration: '1h' }, 'not a cron pattern'],
  [{ cron: '0 0 * * *', duration: '1h', timeZone: 'Mars/Base' }, 'time zone'],
  [{ cron: '0 0 * * *', duration: '0' }, 'more than 0'],
])('the window %j holds all restarts', (window, words) => {
  expect(merged({ windows: [window] }).problems).toEqual([expect.stringMatching(`spec.windows\\[0\\].*${words}`)]);
});

test('where configs disagree on the cap, the lower wins, and 0 wins only alone', () => {
  const cap = (...limits) =>
    merged(...limits.map((maxConcurrentRollouts) => ({ maxConcurrentRollouts }))).maxConcurrent;
  expect([cap(), cap(undefined), cap(0, undefined), cap(0, 200), cap(3, 200)]).toEqual([50, 50, 0, 200, 3]);
});
