import { beforeAll } from '@jest/globals';
import { useWorld } from '../../support/hooks.js';

/** The worker keeps its default timings, and watches no Secret. */
export const world = useWorld({ hurried: false, flags: ['--versioned-config'] });
beforeAll(() => {
  world.sandbox.kubelet.backOff = 2000;
});
