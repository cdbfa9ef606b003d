import { useWorld } from '../../support/hooks.js';

// Each test starts or kills workers, so these run one at a time.
export const world = useWorld({ canary: false, worker: false });
