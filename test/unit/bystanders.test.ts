import { expect, test } from '@jest/globals';
import { isDownRegardless } from '../../model/inspect/consumers.js';
import { aWorkload } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

test('a workload that was down is let off when its new pod has had a minute, long before its health timeout', () => {
  const cluster = new Simulation({ replicas: 2 });
  cluster.overrides = { settings: aWorkload({ annotations: { 'autoapply.io/health-timeout': '10m' } }).settings };
  for (const index of [0, 1]) cluster.fail(index);
  cluster.now += 3_600_000;
  cluster.play([['edit', 'a', 'bad'], ['turn'], ['replace'], ['start'], ['turn']]);
  const { createdAt } = cluster.state().upToDate[0];

  const after = (seconds) => {
    cluster.now = createdAt + seconds * 1000;
    cluster.turn();
    return [cluster.record.status.phase, isDownRegardless(cluster.state(), 'configmap/web')];
  };
  expect([after(59), after(61)]).toEqual([
    ['Rolling', false],
    ['Rolling', true],
  ]);
});
