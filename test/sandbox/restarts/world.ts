import { useWorld } from '../../support/hooks.js';

/** A flapping config is held for a tenth of the window, which has to outlast the test that looks at it. */
export const world = useWorld({
  canary: false,
  flags: ['--watch-secrets', '--log-level', 'debug', '--flap-window', '1h'],
});
