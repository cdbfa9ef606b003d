import { beforeAll } from '@jest/globals';
import { policy } from '../../../deploy/sandbox/objects.js';
import { useWorld } from '../../support/hooks.js';

export const world = useWorld({ flags: ['--watch-secrets', '--log-level', 'debug'] });
// The other suites run under the default cap.
beforeAll(() => world.sandbox.apply('', policy('uncapped', { maxConcurrentRollouts: 0 })));
