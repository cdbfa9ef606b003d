import { afterAll, beforeAll } from '@jest/globals';
import { defineKarpenterKinds, standInForKarpenter } from '../../support/karpenter.js';
import { testNodePools } from '../../support/nodepool-tests.js';
import { world } from './world.js';

const stopping = new AbortController();

beforeAll(async () => {
  await defineKarpenterKinds(world.sandbox);
  await standInForKarpenter(world.sandbox, stopping.signal);
});
afterAll(() => stopping.abort());

testNodePools(world);
