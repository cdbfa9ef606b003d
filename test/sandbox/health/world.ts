import { useWorld } from '../../support/hooks.js';

/** The worker's default settings, and a real kubelet's back-off. */
export const world = useWorld({ canary: false, hurried: false });
export const deploy = async (options) => (await world.space()).deploy('web', options);
