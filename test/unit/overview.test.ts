import { expect, test } from '@jest/globals';
import { tabulate } from '../../client/commands/table.js';
import { byNeed, podCount, withPodsSummed } from '../../model/inspect/overview.js';
import { phaseOf } from '../../model/status/status.js';

function row(id, reason, [ready, desired] = [], partOf = undefined) {
  const phase = phaseOf(reason);
  const pods = desired && podCount(ready, desired, { phase });
  const startedAt = new Date().toISOString();
  return { id, target: id, namespace: 'shop', phase, reason, progress: { done: 0, total: 1 }, startedAt, pods, partOf };
}

test('an outage is the first row, whatever its phase, and what needs nobody is the last', () => {
  const rows = [
    row('down', 'CancelRequested', [0, 4]),
    row('down-while-rolling', 'Replacing', [0, 4]),
    row('left-short', 'CancelRequested', [2, 4]),
    row('halted', 'CrashLoop', [4, 4]),
    row('blocked', 'DisruptionBudget', [4, 4]),
    row('paused', 'PauseRequested', [4, 4]),
    row('undone', 'RolledBack', [4, 4]),
    row('only-pod-replaced', 'Replacing', [0, 1]),
    { ...row('undone-long-ago', 'RolledBack', [4, 4]), startedAt: '2020-01-01T00:00:00Z' },
    row('cancelled', 'CancelRequested', [4, 4]),
    row('done', 'Restarted', [4, 4]),
  ];
  const [a, b, ...rest] = byNeed(rows.toReversed(), Date.now()).map(({ id }) => id);
  expect([[a, b].sort(), rest]).toEqual([['down', 'down-while-rolling'], rows.slice(2).map(({ id }) => id)]);
});

test('a change is one row, with the pods and the outages of its workloads', () => {
  const rows = [
    row('a', 'CrashLoop', [0, 2], ['edit']),
    row('b', 'Restarted', [3, 3], ['edit']),
    row('edit', 'CrashLoop'),
    row('other', 'CrashLoop', [4, 4], ['unlisted']),
  ];
  const lines = tabulate(byNeed(withPodsSummed(rows), Date.now())).split('\n');
  expect(lines.slice(1).map((line) => line.split(/ +/).slice(1, 6).join(' '))).toEqual([
    'edit Halted CrashLoop 0/1 3/5',
    'other Halted CrashLoop 0/1 4/4',
  ]);
});
