import { expect, test } from '@jest/globals';
import { decide } from '../../model/restart/decide.js';
import { GATE_RULES } from '../../model/restart/gates/table.js';
import { withRequest } from '../../model/restart/record/requests.js';
import { GATES } from '../../model/status/control.js';
import { parseSchedule } from '../../model/policy/windows.js';
import { aWorkload } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

const annotated = (key, value) => ({
  settings: aWorkload({ annotations: { [`autoapply.io/${key}`]: value } }).settings,
});

/** How each gate is closed, and the requests that pass it. `namespace` and `source` are annotations. */
const CASES = {
  InvalidPolicy: { policy: { problems: ['a typo'] }, passedBy: [] },
  InvalidAnnotation: { workload: annotated('debounce', 'soon'), passedBy: [] },
  MissingRight: { workload: { missingRight: 'get things' }, passedBy: [] },
  Debouncing: { workload: annotated('debounce', '1h'), passedBy: ['yolo'] },
  WorkloadPaused: { workload: { paused: true }, passedBy: [] },
  PendingTemplate: { workload: { updates: 'OnDelete', outdated: 1 }, passedBy: [] },
  Frozen: { policy: { freezes: [{ from: 0, until: 1e12 }] }, passedBy: [] },
  WorkloadUpdating: { workload: { busy: 'is mid-update' }, passedBy: ['yolo'] },
  UpdateAborted: { workload: { aborted: true }, passedBy: ['yolo'] },
  InvalidOrder: { order: { problem: 'A cycle.' }, passedBy: ['yolo', 'order'] },
  AwaitingPredecessor: { order: { busy: 'statefulset/db' }, passedBy: ['yolo', 'order'] },
  OutsideWindow: {
    policy: { windows: [parseSchedule('[{"cron": "0 0 29 2 *", "duration": "1s"}]')] },
    passedBy: ['yolo', 'window'],
  },
  AwaitingCanary: { namespace: { 'autoapply.io/canary': 'true' }, passedBy: ['yolo', 'canary'] },
};

/** A rollout that has been planned once, with the gate closed. */
function stoppedBy({ policy, workload, order, namespace, source }) {
  const cluster = Object.assign(new Simulation({ replicas: 4 }), { overrides: workload, order, namespace, source });
  cluster.policy = { ...cluster.policy, ...policy };
  cluster.play([['edit', 'a', '2'], ['plan']]);
  return cluster;
}

test.each(Object.entries(CASES))('%s stops a rollout, and only its own requests pass it', (reason, closed) => {
  expect(stoppedBy(closed).record.status.reason).toBe(reason);
  const passes = (name) => {
    const cluster = stoppedBy(closed);
    const request = name === 'yolo' ? { control: name } : { control: 'skip', gate: name };
    cluster.record = withRequest(cluster.state(), { ...request, revision: cluster.record.status.revision });
    return decide(cluster.state()).reason !== reason;
  };
  expect(['yolo', ...GATES].filter(passes)).toEqual(closed.passedBy);
});

test.each(Object.keys(CASES))('the end of %s is news', (reason) => {
  const cluster = stoppedBy(CASES[reason]);
  const { policy } = new Simulation({ replicas: 0 });
  const annotations = { own: { 'autoapply.io/min-ready': '0s' }, template: {} };
  if (CASES[reason].policy) cluster.policy = { ...policy, version: 'next' };
  if (CASES[reason].workload) cluster.overrides = CASES[reason].workload.settings ? { annotations } : {};
  Object.assign(cluster, { order: {}, namespace: {}, source: {} });
  cluster.play([['turn']]);
  expect(cluster.serving).toBe(2);
});

test('every gate has a case here, or a suite of its own', () => {
  const elsewhere =
    'Recording KnownBad MissingSource DeployUnderWay SourceReplaced SourceWithdrawn RestartLoop Flapping CheckFailed CanaryFailed AwaitingStage StagePaused StageFailed';
  expect(new Set(GATE_RULES.map(({ reason }) => reason))).toEqual(
    new Set([...Object.keys(CASES), ...elsewhere.split(' ')]),
  );
});
