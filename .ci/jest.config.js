import base from '../jest.config.js';

/** The slow suites that guard a promise. */
const SLOW = ['package', 'compatibility', 'fleet', 'recording', 'first-run', 'chaos'];

// In one run with all the others, so that no core waits for the last suite twice, and all failures are summed up at the end.
export default {
  ...base,
  rootDir: '..',
  testPathIgnorePatterns: [`<rootDir>/test/(node/|release/(?!${SLOW.join('|')}))`],
};
