import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { omit } from 'es-toolkit';
import { extract } from 'tar';
import { HISTORIES, RECORDS, STAGED_CHANGES } from '../../kube/resources.js';
import { historyManifest } from '../../model/source/history.js';
import { stagedChangeManifest } from '../../model/source/staged-change.js';
import { API_VERSION } from '../../model/kube/object.js';
import { recordManifest } from '../../model/restart/record/record.js';
import { useWorld } from '../support/hooks.js';
import { replayErrors } from '../support/replay.js';
import { ManifestSet } from '../support/sets.js';

const RELEASES = 'test/fixtures/releases';
const json = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

const recordingsOf = (release) =>
  readdirSync(join(RELEASES, release, 'histories')).map((name) => json(RELEASES, release, 'histories', name));

const REWRITE = {
  [HISTORIES.kind]: (stored) => historyManifest(HISTORIES.parse(stored)),
  [RECORDS.kind]: (stored) => recordManifest(RECORDS.parse(stored)),
  [STAGED_CHANGES.kind]: (stored) => stagedChangeManifest(STAGED_CHANGES.parse(stored)),
};

const typeOf = ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name;
/** An upgrade replaces these runs, and never replays them. */
const REPLACED = ['restart', 'change', 'stagedChange', 'slots'];

test('every workflow that an upgrade replays has a recorded history', () => {
  const recorded = readdirSync(RELEASES).flatMap(recordingsOf).map(typeOf);
  const exported = [...readFileSync('workflows/index.ts', 'utf8').matchAll(/(?<=\{[^}]*)\w+/g)].flat();
  expect(new Set([...recorded, ...REPLACED])).toEqual(new Set([...exported, ...REPLACED]));
});

describe.each(readdirSync(RELEASES))('what version %s left behind', (release) => {
  const world = useWorld({ worker: false, flags: ['--manifest-apply'] });
  const objects = json(RELEASES, release, 'objects.json');

  test('its histories replay, and one that the code would not have made does not', async () => {
    const altered = JSON.parse(
      JSON.stringify(json(RELEASES, release, 'histories', 'refresh-Refreshed.json')).replaceAll(
        '"activityType":{"name":"',
        '$&retreat-',
      ),
    );
    const kept = recordingsOf(release).filter((recording) => !REPLACED.includes(typeOf(recording)));
    const recordings = [...kept, { ...altered, id: 'altered' }];
    expect(await replayErrors(recordings.map(({ id, history }) => ({ workflowId: id, history })))).toEqual([
      expect.stringMatching(/^altered: .*retreat/),
    ]);
  });

  test.each(objects.filter(({ kind }) => kind in REWRITE))('its $kind $metadata.name opens whole', (stored) => {
    // Conditions are derived at each write.
    const status = stored.status && omit(stored.status, ['conditions', 'observedGeneration']);
    expect(REWRITE[stored.kind](stored)).toMatchObject({ spec: stored.spec, ...(status && { status }) });
  });

  test('a worker takes up its database and its objects, and finishes its work', async () => {
    const { sandbox } = world;
    await sandbox.killTemporal();
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(sandbox.folder, `temporal.db${suffix}`), { force: true });
    await extract({ file: join(RELEASES, release, 'temporal.tgz'), cwd: sandbox.folder });
    const space = await world.space({}, 'shop');
    for (const name of ['first', 'last']) await world.space({ labels: { stage: name } }, name);
    await Promise.all([sandbox.startTemporal(), sandbox.apply('', ...objects)]);
    const app = await space.deploy('web', { data: { v: '1' } });
    // A record counts only for the workload that it was made for. A pause of 0.1.0 is in the workflow instead.
    const spec = { workload: { uid: (await app.live()).metadata.uid } };
    if ((await app.record()).spec.paused) await space.patch(API_VERSION, RECORDS.kind, 'deployment-web', { spec });
    await app.edit('2');
    await world.startWorker();

    expect((await new ManifestSet(space).ended()).results).toEqual({
      'ConfigMap/frozen': 'replaced',
      'ConfigMap/retired': 'pruned',
    });
    expect((await space.get('v1', 'ConfigMap', 'frozen')).data).toEqual({ v: '2' });
    await app.reaches('PauseRequested');
    await app.signal('resume');
    // Had the history or its key not been understood, this edit would have become a baseline.
    await app.runs('2');
  });
});
