import { beforeAll } from '@jest/globals';
import { useWorld } from './hooks.js';
import { examples } from './manual.js';
import { objectsIn } from './chart.js';

/** The namespace whose account `deployer` the worker may impersonate. */
export const TENANT = 'tenant';

/** A world whose worker applies with the manual's ClusterRole, and no more. */
export function useApplyWorld() {
  const role = examples('yaml')
    .flatMap(objectsIn)
    .find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'rollkeeper-applier');
  const manifestApply = {
    enabled: true,
    clusterRole: role.metadata.name,
    serviceAccounts: [`${TENANT}/deployer`],
  };
  const world = useWorld({ flags: ['--manifest-apply'], values: { manifestApply } });
  beforeAll(() => world.sandbox.apply('', role));
  return world;
}
