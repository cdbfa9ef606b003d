import Sequencer from '@jest/test-sequencer';

/** The longest suites. Started last, they would leave the other cores idle. */
const FIRST = ['package', 'restarts', 'workers', 'fleet', 'apply', 'control', 'chaos', 'refresh', 'sandbox', 'unit'];

export default class extends Sequencer {
  sort(tests) {
    const rank = ({ path, context }) =>
      FIRST.findIndex((name) => path.slice(context.config.rootDir.length).includes(name));
    return tests.toSorted((a, b) => rank(a) - rank(b));
  }
}
