import { readPolicy } from '../kube/restart/observation.js';
import { whyFrozen } from '../model/policy/freezes.js';
import type { State, Status } from '../model/status/status.js';
import type { Dependencies } from './restart/index.js';

export interface FreezeActivities {
  /** Why a refresh or an apply may not begin, if the cluster is frozen. */
  checkFreeze(rollout: Pick<Status, 'target' | 'namespace'>): Promise<State | undefined>;
}

export function freezeActivities({ api, systemNamespace }: Dependencies): FreezeActivities {
  return {
    async checkFreeze(rollout) {
      const { freezes } = await readPolicy({ reader: api, systemNamespace });
      return whyFrozen(freezes, Date.now(), rollout);
    },
  };
}
