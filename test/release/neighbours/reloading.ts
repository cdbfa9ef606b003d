import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { policy } from '../../../deploy/sandbox/objects.js';
import { annotate, mounting, plan, recorded, sourceOf, world } from './world.js';

const it = test.concurrent;
const WEB = 'configmap/web';

it('a volume that a reloader sidecar mounts restarts nothing, until the annotation that is advised is set', async () => {
  const space = await world.space();
  const app = await space.deploy('web', mounting([WEB], { sidecar: 'configmap-reload' }));
  const advice = /the sidecar configmap-reload reloads configmap\/web.*autoapply.io\/volume-updates=Restart/;
  expect(await plan(space, sourceOf(WEB, '2'))).toMatch(new RegExp(`0 pods would restart\n.*${advice.source}`));
  await app.edit('2');
  await recorded(space, WEB, 1);
  expect((await space.cli('explain', app.target)).stdout).toMatch(advice);
  await world.caughtUp();
  expect(app.removed).toEqual([]);

  await annotate(app, { 'autoapply.io/volume-updates': 'Restart' });
  await app.runs('2');
});

it('with volume updates ignored, variables and subPath mounts still restart pods', async () => {
  const space = await world.space();
  const annotations = { 'autoapply.io/volume-updates': 'Ignore' };
  const [whole, bound, variable] = await space.deployAll([
    { name: 'whole', annotations, ...mounting(['configmap/shared']) },
    { name: 'bound', annotations, ...mounting(['configmap/shared'], { subPath: 'v' }) },
    { name: 'variable', annotations },
  ]);
  await whole.edit('2');
  await Promise.all([bound.runs('2'), variable.runs('2')]);
  expect(whole.removed).toEqual([]);
});

it('excludeSelector goes by the labels of the workload, holds against a restart by hand, and ends with the label', async () => {
  const space = await world.space();
  const [kept, other] = await space.deployAll([{ name: 'kept' }, { name: 'other' }]);
  const label = (value) => space.patch('apps/v1', 'Deployment', 'kept', { metadata: { labels: { keep: value } } });
  await label(space.name);
  await space.apply(policy('keep', { excludeSelector: { matchLabels: { keep: space.name } } }));
  await expect(space.client.restart(kept.target)).rejects.toThrow('excludeSelector of AutoApplyConfig keep');
  await kept.edit('2');
  await other.runs('2');
  expect(kept.removed).toEqual([]);
  await label(null);
  await kept.runs('2');
});

it.each([
  [
    'kube-prometheus',
    { 'app.kubernetes.io/name': 'grafana', 'app.kubernetes.io/part-of': 'kube-prometheus' },
    ['configmap/grafana-dashboard-nodes', 'configmap/grafana-dashboard-pod-total'],
    'configmap/grafana-dashboards',
  ],
  [
    'argo-cd',
    { 'app.kubernetes.io/part-of': 'argocd' },
    ['ssh-known-hosts', 'tls-certs', 'gpg-keys'].map((name) => `configmap/argocd-${name}-cm`),
    'configmap/argocd-cmd-params-cm',
  ],
  [
    'ingress-nginx',
    { 'app.kubernetes.io/name': 'ingress-nginx' },
    ['secret/ingress-nginx-admission'],
    'configmap/rules',
  ],
])(
  'the example policy for %s skips what the app reloads, and keeps the other restarts',
  async (name, labels, reloaded, readOnce) => {
    const space = await world.space();
    await space.apply(
      parse(readFileSync(`deploy/examples/${name}.yaml`, 'utf8')),
      ...reloaded.map((id) => sourceOf(id, '1')),
    );
    const options = { config: readOnce.split('/')[1], ...mounting([...reloaded, readOnce]) };
    const [app, stranger] = await Promise.all(['app', 'stranger'].map((one) => space.deploy(one, options)));
    await space.patch('apps/v1', 'Deployment', 'app', { metadata: { labels } });
    await Promise.all(reloaded.map((id) => recorded(space, id, 0)));

    await space.apply(...reloaded.map((id) => sourceOf(id, '2')));
    await stranger.reaches('Restarted');
    expect(app.removed).toEqual([]);
    await app.edit('2');
    await app.runs('2');
  },
);
