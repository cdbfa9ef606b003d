/** A frozen worker wakes with an attempt that Temporal has long since given to another. */
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { AutoScaling } from '../../activities/refresh/asg/client.js';
import { failedToFollow } from '../../activities/refresh/errors.js';
import { followGroup } from '../../activities/refresh/asg/follow.js';
import { clearGroup, startGroup } from '../../activities/refresh/asg/start.js';
import { Aws } from '../../deploy/sandbox/aws/server.js';

const aws = new Aws();
let clock;
const deps = {
  aws: async () => new AutoScaling('eu-west-1'),
  live: { list: async () => [] },
  cache: { of: () => ({ list: () => [] }) },
  flags: { refreshCooldown: 0 },
};

beforeAll(async () => {
  await aws.start();
  jest.replaceProperty(process, 'env', {
    AWS_ENDPOINT_URL: aws.endpoint,
    AWS_ACCESS_KEY_ID: 'sandbox',
    AWS_SECRET_ACCESS_KEY: 'sandbox',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_EC2_METADATA_DISABLED: 'true',
  });
});
afterEach(() => clock?.mockRestore());
afterAll(() => aws.stop());

/** Temporal is not asked here, so that the other guards are seen to hold alone. */
const start = (task, clearance, inDoubt) => startGroup(deps, task, clearance, inDoubt, async () => {});

const aTask = (name) => [aws.addGroup(name, { held: true }), { account: {}, group: { name }, preferences: {} }];

/** The clock jumps, and `meanwhile` happens, once AWS has answered the next look at the refreshes. */
function freezeAfterLook(meanwhile) {
  const thaw = () => {
    const now = Date.now;
    clock = jest.spyOn(Date, 'now').mockImplementation(() => now() + 8000);
    meanwhile();
  };
  const saboteur = ({ form }) => {
    if (form.Action === 'DescribeInstanceRefreshes' && aws.saboteurs.delete(saboteur)) queueMicrotask(thaw);
  };
  aws.saboteurs.add(saboteur);
}

test('one that begins after its successor has refreshed the group starts nothing', async () => {
  const [group, task] = aTask('late');
  const clearance = await clearGroup(deps, task);
  const { id } = await start(task, clearance, true);
  group.set('Successful');
  await start(task, clearance, false);
  expect(group.refreshes.map((one) => one.id)).toEqual([id]);
});

test('one that froze between its look and its Start starts nothing, and a new look goes ahead', async () => {
  const [group, task] = aTask('between');
  const clearance = await clearGroup(deps, task);
  freezeAfterLook(() => {
    group.start();
    group.set('Successful');
  });
  const attempt = await start(task, clearance, false);
  expect([group.refreshes.length, attempt.state?.reason]).toEqual([1, 'AwsUnavailable']);

  const { id } = await start(task, await clearGroup(deps, task), false);
  expect(group.active.id).toBe(id);
});

test("one that froze between its look and its Cancel leaves someone else's refresh alone", async () => {
  const [group, task] = aTask('cancelled');
  const { id } = group.start();
  freezeAfterLook(() => {
    group.set('Cancelled');
    group.start();
  });
  const seen = await followGroup(deps, task, { id, drains: {} }, { cancelled: true }).catch(failedToFollow);
  expect([group.refreshes[0].status, seen.state.reason]).toEqual(['Pending', 'AwsUnavailable']);
});
