import { beforeAll, expect } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { useWebhook, useWorld } from '../../support/hooks.js';
import { eventually } from '../../support/process.js';

/** The worker has no flag, and the only policy names a webhook. */
export const world = useWorld({ hurried: false, values: { rollback: { enabled: true } } });
export const AUTO = { annotations: { 'autoapply.io/rollback': 'Auto' } };
/** For a test that is not about the soak. */
export const QUICK = { 'autoapply.io/min-ready': '0s', 'autoapply.io/debounce': '200ms' };

const heard = useWebhook(world);

beforeAll(async () => {
  await world.sandbox.apply('', policy('told', { webhook: { secretName: 'hook' } }));
  world.sandbox.kubelet.backOff = 2000;
});

export const toldOf = (space, wanted) =>
  heard.filter(({ namespace, event }) => namespace === space.name && event === wanted);
export const deploy = async (options, metadata) => (await world.space(metadata)).deploy('web', options);
export const released = (app) => app.pods.filter(({ labels }) => labels['autoapply.io/released']);
export const good = (app, source) => app.values('v', source).filter((value) => value === '1').length;

/** Waits until the workload has these pods and no other, all in their ReplicaSet and with no mark of a surge. */
export function isLeftWith(app, values) {
  return eventually(() => {
    expect(app.values()).toEqual(values);
    expect(JSON.stringify(app.pods.map(({ raw }) => [raw.metadata.labels, raw.metadata.annotations]))).not.toMatch(
      /released|deletion-cost/,
    );
    expect(app.pods.map(({ raw }) => raw.metadata.ownerReferences.map(({ kind }) => kind))).toEqual(
      values.map(() => ['ReplicaSet']),
    );
  });
}
