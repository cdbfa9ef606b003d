import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import { eventually, MAIN } from '../../support/process.js';
import { blocked, deploy, offered, world } from './world.js';

const NEVER = { 'autoapply.io/windows': '[{"cron": "0 0 29 2 *", "duration": "1m"}]' };

test.concurrent(
  'the advice for a stuck budget keeps the halves, and the next edit meets the budget again',
  async () => {
    const app = await blocked({ replicas: 4 });
    expect(await world.cli(offered(await app.status()))).toMatchObject({ code: 0 });
    await app.runs('2');
    expect([app.batches, app.lowest]).toEqual([[2, 2], 2]);
    await app.edit('3');
    await app.reaches('DisruptionBudget');
  },
);

test.concurrent('a bad config that skips its budget still halts at half', async () => {
  const app = await deploy({ replicas: 4 });
  await app.block();
  await app.edit('crash');
  await app.reaches('DisruptionBudget');
  await app.workflow.signal('skip', 'budget');
  await app.reaches('CrashLoop');
  await eventually(() => expect(app.values()).toEqual(['1', '1', 'crash', 'crash']));
});

test.concurrent('a skip passes one gate and no other', async () => {
  const space = await world.space();
  const annotations = { ...NEVER, 'autoapply.io/after': 'deployment/db' };
  const [db, web] = await space.deployAll([{ name: 'db' }, { name: 'web', annotations }]);
  await db.block();
  await db.edit('2');
  await web.reaches('AwaitingPredecessor');
  await space.client.skip('order', web.target);
  await web.reaches('OutsideWindow');
  // A request goes without its warning when the status is slow to come.
  await eventually(async () =>
    expect((await space.client.skip('queue', web.target)).warnings[0]).toContain('skip queue does nothing now'),
  );
  expect(web.removed).toEqual([]);
  await space.client.skip('window', 'configmap/shared');
  await web.runs('2');
  expect([web.batches, db.batches]).toEqual([[1, 1], []]);
});

test.concurrent('on a terminal, yolo asks first', async () => {
  const app = await blocked();
  const answer = async (reply) => {
    const command = `"${process.execPath}" "${MAIN}" yolo ${app.target} -n ${app.space.name}`;
    const terminal = spawn('script', ['-qec', command, '/dev/null'], { env: world.sandbox.env });
    let screen = '';
    terminal.stdout.on('data', (chunk) => (screen += chunk));
    try {
      await eventually(() => expect(screen).toContain('Go on? [y/N]'));
      terminal.stdin.write(`${reply}\n`);
      return (await once(terminal, 'exit'))[0];
    } finally {
      terminal.kill();
    }
  };
  expect(await answer('')).toBe(1);
  expect((await app.status()).requests).toBeUndefined();
  expect(await answer('y')).toBe(0);
  await app.reaches('Rushed');
});
