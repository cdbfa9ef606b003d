import { useApplyWorld } from '../../support/apply-rights.js';

export const world = useApplyWorld();
