import process from 'node:process';
import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['test/node'],
  // Only the guest has the worker's image, and a way from its pods to a Temporal on the host.
  testPathIgnorePatterns: process.env.NODE_SUITE_TEMPORAL_PORT ? [] : ['/worker.test.ts$'],
  globalSetup: undefined,
  testSequencer: undefined,
  // All share one emulated processor. With more at once, the kubelet reports a crash too late for any rule to hold.
  maxWorkers: 1,
  maxConcurrency: 4,
  testTimeout: 1_800_000,
  verbose: true,
};
