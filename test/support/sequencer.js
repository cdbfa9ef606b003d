import Sequencer from '@jest/test-sequencer';

/** These mostly wait, and for long. Started last, they would leave the other cores idle. */
const FIRST = ['package', 'chaos', 'fleet', 'operating', 'durability', 'policy', 'first-run', 'canary', 'control'];

export default class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) =>
      (FIRST.findIndex((name) => path.endsWith(`${name}.test.ts`)) + 1 || 50) + (path.includes('unit') ? 50 : 0);
    return tests.toSorted((a, b) => rank(a) - rank(b));
  }
}
