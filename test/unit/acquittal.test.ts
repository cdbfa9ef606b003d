import { expect, test } from '@jest/globals';
import { withAcquittal } from '../../model/rollback/acquittal.js';
import { currentOf, firstRevision } from '../../model/source/revisions.js';
import { contentOf } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

test.each([
  ['clear content that has come back', '1', true],
  ['do not clear content whose undo has yet to be recorded, since they may have started on that', '0', undefined],
])('healthy pods %s', (_, a, cleared) => {
  const cluster = new Simulation({ replicas: 2 });
  const state = cluster.state();
  const sources = state.sources.map((one) => ({
    ...one,
    source: { ...one.source, content: contentOf({ a, b: '1' }) },
  }));
  const failure = { workload: 'replicaset/web', together: [] };
  const log = firstRevision({ digest: 'bad', at: 0, keys: ['a'], failure }, 'Undone');
  expect(currentOf(withAcquittal(cluster.history, log, { ...state, sources })).failure.cleared).toBe(cleared);
});
