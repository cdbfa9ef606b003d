import { expect } from '@jest/globals';
import { SCRAPED } from '../../../deploy/sandbox/pod-metrics.js';
import { eventually } from '../../support/process.js';
import { world } from './world.js';

export const ERRORS = {
  name: 'errors',
  query: 'max(app_error_ratio{namespace="$namespace", pod=~"$pods"})',
  max: 0.05,
  interval: '1s',
};
export const checks = (fields = {}) => ({ 'autoapply.io/checks': JSON.stringify([{ ...ERRORS, ...fields }]) });
export const APP = { podAnnotations: { [SCRAPED]: 'true' } };
export const AUTO = { 'autoapply.io/rollback': 'Auto' };
export const NO_CANARY = { 'autoapply.io/canary': 'false' };

export const podsOn = (pods, value) =>
  pods.filter(({ uid }) => Object.values(world.sandbox.kubelet.configs.get(uid) ?? {}).includes(value));
export const hasSnapshot = (space, name) =>
  eventually(async () => expect((await space.client.revisions(`cm/${name}`))[0].snapshot).toBeDefined());
