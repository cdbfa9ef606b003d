import { useWorld } from '../../support/hooks.js';

export const world = useWorld({ flags: ['--watch-secrets', '--log-level', 'debug'] });
