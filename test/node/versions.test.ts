import { expect, test } from '@jest/globals';
import { leisurely, patiently } from './support/cluster.js';
import { useWorld } from './support/world.js';

const world = useWorld('versions', { isVersioned: true });

test('through a bad edit, mounted files stay as they were, and killed and deleted pods come back good', async () => {
  const app = await world.deploy('web', { mounted: true });
  // It opts out, and so shows when the kubelet has renewed the files of the source itself.
  const witness = await world.deploy('witness', {
    replicas: 1,
    mounted: true,
    annotations: { 'autoapply.io/ignore': 'true' },
    pod: { volumes: [{ name: 'config', configMap: { name: 'web' } }] },
    history: 'configmap-web',
  });
  await leisurely(async () => expect((await world.client.revisions('cm/web'))[0].lastGood).toBe(true));

  await app.edit('crash');
  await leisurely(async () => expect((await world.client.status('cm/web')).reason).toBe('RolledBack'));
  await leisurely(async () => expect(await witness.served(witness.pods, ['file'])).toEqual(['crash']));
  await app.serves('one one', ['started', 'file']);
  expect([app.survivors.length, app.lowest]).toEqual([2, 2]);

  const [killed, deleted] = app.pods;
  await app.restartInPlace(killed);
  await world.delete('v1', 'Pod', deleted.name);
  await patiently(() => expect(app.replacements).toHaveLength(1));
  await app.serves('one one', ['started', 'file']);
  expect((await world.get('v1', 'ConfigMap', 'web')).data).toEqual({ MODE: 'crash' });
  expect((await world.kubectl('describe', 'pod', killed.name)).stdout).toContain(
    'autoapply.io/revisions: configmap/web=1',
  );

  await witness.remove();
  await app.edit('two');
  await app.serves('two two', ['started', 'file']);
});
