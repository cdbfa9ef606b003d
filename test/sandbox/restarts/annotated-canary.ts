import { expect, test } from '@jest/globals';
import { world } from './world.js';

const CANARY = { annotations: { 'autoapply.io/canary': 'true' } };

test.concurrent.each(['source', 'namespace'])('an annotation switches the canary on for one %s', async (scope) => {
  const space = await world.space(scope === 'namespace' ? CANARY : {});
  const [first, other] = await space.deployAll([{ name: 'a', replicas: 4 }, { name: 'b' }]);
  const metadata = scope === 'source' ? CANARY : {};
  await space.patch('v1', 'ConfigMap', 'shared', { metadata, data: { v: 'crash' } });
  await other.reaches('CanaryFailed');
  expect([first.values(), other.values()]).toEqual([[...'1111', 'crash'], [...'11']]);
});
