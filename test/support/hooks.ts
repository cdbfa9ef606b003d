import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { CONFIGS } from '../../kube/resources.js';
import { IN_HALVES, World } from './world.js';

/** An AutoApplyConfig governs the whole cluster, so the tests of such a file run one at a time. */
export function clearPoliciesAfterEach(world) {
  afterEach(async () => {
    const { api } = world.sandbox;
    for (const config of await api.list(CONFIGS, ''))
      if (config.name !== IN_HALVES) await api.delete(CONFIGS, config, { preconditions: {} });
  });
}

export function useWorld(options = {}) {
  const world = new World();
  beforeAll(() => world.start({ nodeFlags: ['--single-threaded-gc'], ...options }));
  afterAll(() => world.stop());
  return world;
}
