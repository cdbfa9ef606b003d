import { afterEach, expect, jest, test } from '@jest/globals';
import { watchRollout } from '../../client/watch.js';

const rollout = (phase) => ({ id: 'restart', phase, startedAt: '' });
afterEach(() => jest.restoreAllMocks());

/** The clock moves 10 s at each look. `statuses` are the answers in turn, of which the last is repeated. */
async function watch(versionAt, statuses) {
  const seen = { looks: 0, askedAt: [], phases: [] };
  jest.spyOn(Date, 'now').mockImplementation(() => seen.looks * 10_000);
  const watched = {
    version: async () => versionAt(++seen.looks),
    async status() {
      const answer = statuses[seen.askedAt.push(seen.looks) - 1] ?? statuses.at(-1);
      if (answer instanceof Error) throw answer;
      return rollout(answer);
    },
  };
  for await (const { phase } of watchRollout(rollout('Pending'), watched)) seen.phases.push(phase);
  return seen;
}

test('the status is read when the version changes, and else every 30 s', async () => {
  expect(await watch((look) => (look < 5 ? 'a' : 'b'), ['Blocked', 'Blocked', 'Completed'])).toMatchObject({
    askedAt: [1, 4, 5],
    phases: ['Pending', 'Blocked', 'Completed'],
  });
});

test('with no version, the status is read at every look', async () => {
  expect((await watch(() => undefined, ['Rolling', 'Completed'])).askedAt).toEqual([1, 2]);
});

test('a read that fails is repeated, and a worker that stays away ends the watch', async () => {
  const away = new Error('No worker is running');
  expect((await watch(() => 'a', [away, 'Completed'])).askedAt).toEqual([1, 2]);
  await expect(watch(() => 'a', ['Blocked', away])).rejects.toBe(away);
});
