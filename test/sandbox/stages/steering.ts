import { expect, test } from '@jest/globals';
import { eventually } from '../../support/process.js';
import { changeReaches, isUntouched, setAll, tenants, told, world } from './world.js';

const it = test.concurrent;
const withoutTemporal = (...args) => world.cli(args, { env: { TEMPORAL_ADDRESS: undefined } });

/** The first stage has the new pods and bakes them, and the others wait for that. */
async function baking(name, ...later) {
  const apps = await tenants(name, 'baked', ...later);
  await setAll(apps, '2');
  await eventually(async () => expect((await changeReaches(apps[0], 'Baking')).progress.total).toBe(apps.length));
  return apps;
}

it("a pause holds the whole change against a tenant's resume, and outlasts its workflow", async () => {
  const [baked, last] = await baking('pause', 'last');
  expect(await withoutTemporal('pause', 'cm/pause', '-A', '--reason', 'lunch')).toMatchObject({
    code: 0,
    stdout: 'Sent pause to configmap/pause in all stages.\n',
  });
  const change = last.space.rollout((await changeReaches(last, 'PauseRequested')).id);
  const run = await change.runId();
  await change.workflow.terminate();
  await baked.space.client.skip('bake', baked.target);
  await Promise.all([baked.runs('2'), last.reaches('StagePaused'), change.succeeds(run)]);
  await last.signal('resume');
  await last.reaches('StagePaused');
  await eventually(async () =>
    expect((await changeReaches(last, 'PauseRequested')).stages.at(-1).phase).toBe('Paused'),
  );
  await eventually(async () => expect((await changeReaches(last, 'PauseRequested')).progress.done).toBe(1));
  const { stdout } = await withoutTemporal('status', 'cm/pause', '-A');
  expect(stdout).toMatch(
    /Progress: +1 of 2 namespaces\n[^]*Request: +pause by \S+ at \S+: "lunch"[^]*\nlast +Paused +StagePaused +0\/1/,
  );
  isUntouched(last);

  await change.workflow.signal('resume');
  await last.runs('2');
});

it('a cancel ends the whole change, in a namespace that gets it later too, and only an edit that replaces it goes on', async () => {
  const [[baked, last], [late]] = await Promise.all([baking('cancel', 'last'), tenants('cancel', 'last')]);
  expect(await world.cli(['cancel', 'cm/cancel', '-A'])).toMatchObject({ code: 0 });
  await Promise.all([last.reaches('CancelRequested'), baked.reaches('CancelRequested')]);
  await changeReaches(last, 'CancelRequested');
  await late.set('2');
  await late.reaches('CancelRequested');
  isUntouched(last, late);
  await eventually(() => expect(told('cancel').map(({ reason }) => reason)).toEqual(['CancelRequested']));

  await last.set('2', { own: 'setting' });
  expect((await last.reaches('StagePaused')).message).toContain('was cancelled in all stages');
  await setAll([baked, late], '3');
  await Promise.all([baked.reaches('Baking'), late.reaches('AwaitingStage')]);
});

it('a cancelled change goes on when it is resumed, but for a tenant that has cancelled by itself', async () => {
  const [baked, second, last] = await baking('revive', 'second', 'last');
  await last.signal('cancel');
  await last.reaches('CancelRequested');
  const everywhere = last.space.client.allNamespaces();
  await everywhere.signal('cm/revive', 'pause');
  await baked.space.client.skip('bake', baked.target);
  await baked.runs('2');
  await everywhere.signal('cm/revive', 'cancel');
  await changeReaches(last, 'CancelRequested');
  await everywhere.signal('cm/revive', 'resume');
  await second.runs('2');
  await eventually(async () =>
    expect((await changeReaches(last, 'NamespaceStuck')).message).toContain(`for ${last.space.name},`),
  );
  isUntouched(last);
});

it('a selector steers its namespaces alone, and a tenant may go ahead of its stage', async () => {
  const [baked, second, last] = await baking('some', 'second', 'last');
  const some = ['-A', '-l', 'test=some,stage in (second,last)'];
  const { stdout, stderr } = await world.cli(['pause', ...some]);
  expect(stderr).toBe('');
  expect(stdout.trim().split('\n').sort()).toEqual(
    [second, last].map(({ space }) => `${space.name}: Sent pause to configmap/some.`).sort(),
  );
  await Promise.all([second.reaches('PauseRequested'), last.reaches('PauseRequested')]);
  expect((await baked.status()).reason).toBe('Baking');
  await eventually(async () =>
    expect(
      (await world.cli(['list', ...some])).stdout.match(
        /^test-\d+ +configmap\/some +Paused +PauseRequested +0\/1 +2\/2 /gm,
      ),
    ).toHaveLength(2),
  );

  expect((await world.cli(['resume', 'cm/some', '-A'])).stderr).toContain('select them with -l');
  expect(await world.cli(['resume', 'cm/some', ...some])).toMatchObject({ code: 0 });
  await last.reaches('AwaitingStage');
  await last.space.client.skip('stage', last.target);
  await last.runs('2');
  isUntouched(second);
});

it('an undo takes the whole change back, where it has passed too, and waits for no stage', async () => {
  const [first, baked, last] = await tenants('undo', 'first', 'baked', 'last');
  await setAll([first, baked, last], '2');
  await changeReaches(last, 'Baking');
  await eventually(async () => expect((await first.space.client.revisions('cm/undo')).at(-1).lastGood).toBe(true));

  // A tenant's own edit is not taken along.
  await last.set('2', { own: 'setting' });
  const refused = await eventually(async () => {
    const changes = await last.space.client.allNamespaces().list('cm/undo');
    expect(changes.filter(({ stages }) => stages)).toHaveLength(2);
    return world.cli(['undo', 'cm/undo', '-A']);
  });
  const [, offered] = /^For v, .*: rollkeeper (undo .*)$/m.exec(refused.stderr);
  expect(await world.cli([...offered.split(' '), '-l', 'stage=last'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No good revision differs from configmap/undo by this edit alone'),
  });
  await last.set('2');
  await last.space.recorded('undo', 3);

  const { code, stdout, stderr } = await world.cli(['undo', 'cm/undo', '-A', '--wait']);
  expect([code, stderr]).toEqual([
    0,
    expect.stringContaining('This undoes the edit of configmap/undo (v) in 3 namespaces'),
  ]);
  expect(stdout.match(/^test-\d+: Restored revision 1 of configmap\/undo \(v\)/gm)).toHaveLength(3);
  expect([first, baked, last].map((app) => app.values())).toEqual(Array(3).fill(['1', '1']));
  isUntouched(last);
  expect(await world.cli(['undo', 'cm/undo', '-A'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nothing to undo'),
  });
});
