import { beforeAll } from '@jest/globals';
import { useWorld } from '../../support/hooks.js';
import { defineKind } from '../../support/operator.js';

const extraRules = [{ apiGroups: ['example.com'], resources: ['herds'], verbs: ['get'] }];
export const world = useWorld({
  canary: false,
  worker: false,
  flags: ['--flap-window', '60s'],
  values: { extraRules },
});

beforeAll(async () => {
  await defineKind(world.sandbox, 'example.com/v1', 'Herd');
  await defineKind(world.sandbox, 'example.com/v1', 'Flock');
  await defineKind(world.sandbox, 'argoproj.io/v1alpha1', 'Rollout');
  await world.startWorker();
});
