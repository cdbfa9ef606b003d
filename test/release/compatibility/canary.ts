import { beforeAll, describe, expect, test } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { eventually } from '../../support/process.js';
import { reached, upgrade, useReleasedWorld } from './world.js';

const removed = (apps) => apps.map((app) => app.removed.length);

describe('after an upgrade in the middle of a canary', () => {
  const world = useReleasedWorld('0.1.0');
  const soak = (canarySoak) => world.sandbox.apply('', policy('careful', { canary: true, canarySoak }));
  let soaking, failed;

  async function change(value, reason) {
    const apps = await (await world.space()).deployAll([{ name: 'a' }, { name: 'b' }]);
    await apps[0].edit(value);
    await eventually(() => expect(apps[0].values()).toEqual(['1', value]));
    await reached(apps[1], reason);
    return apps;
  }

  beforeAll(async () => {
    await soak('1h');
    [soaking, failed] = await Promise.all([change('2', 'AwaitingCanary'), change('crash', 'CanaryFailed')]);
    await upgrade(world);
  });

  test('the rest wait out the soak, and no second canary is taken', async () => {
    await Promise.all(soaking.map((app) => app.reaches('AwaitingCanary')));
    expect(removed(soaking)).toEqual([1, 0]);
    await soak('1s');
    await Promise.all([...soaking.map((app) => app.runs('2')), soaking[0].space.change().reaches('Restarted')]);
    expect([removed(soaking), soaking.map((app) => app.lowest)]).toEqual([
      [2, 2],
      [1, 1],
    ]);
  });

  test('a canary that failed holds the rest back until the fix', async () => {
    await failed[1].reaches('CanaryFailed');
    expect(removed(failed)).toEqual([1, 0]);
    await failed[0].edit('2');
    await Promise.all([...failed.map((app) => app.runs('2')), failed[0].space.change().reaches('Restarted')]);
    expect(removed(failed)).toEqual([3, 2]);
  });
});
