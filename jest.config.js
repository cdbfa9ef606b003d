export default {
  roots: ['test'],
  testMatch: ['**/*.test.ts'],
  // `npm run test:node` and `npm run test:release` run these.
  testPathIgnorePatterns: ['<rootDir>/test/(node|release)/'],
  globalSetup: './test/support/install.ts',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  // Each sandbox suite runs a control plane of its own. Two keep two cores busy, and a third only stalls them all.
  maxWorkers: 2,
  testSequencer: './test/support/sequencer.js',
  maxConcurrency: 8,
  testTimeout: 360_000,
};
