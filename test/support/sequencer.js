import Sequencer from '@jest/test-sequencer';

/** The longest suites. Started last, they would leave the other cores idle. */
const LONGEST = ['defaults', 'requests', 'teams', 'restarts', 'apply', 'workers', 'evidence', 'control', 'versions'];
const FIRST = [...LONGEST.map((name) => `sandbox/${name}`), 'release', 'sandbox', 'unit'];

export default class extends Sequencer {
  sort(tests) {
    const rank = ({ path }) => FIRST.findIndex((name) => path.includes(`/test/${name}`));
    return tests.toSorted((a, b) => rank(a) - rank(b));
  }
}
