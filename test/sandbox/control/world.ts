import { useWorld } from '../../support/hooks.js';

export const world = useWorld({ canary: false });
