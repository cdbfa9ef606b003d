import { applyActivities } from '../activities/apply/index.js';
import { fleetActivities } from '../activities/fleet.js';
import { notifyActivities } from '../activities/notify.js';
import { refreshActivities } from '../activities/refresh/index.js';
import { awsClients } from '../activities/refresh/tools.js';
import { restartActivities } from '../activities/restart/index.js';
import type { LoopContext } from './context.js';

/** Those of a feature that is switched off are there too, so that a request for it gets a clear refusal. */
export function allActivities(context: LoopContext, temporalUi: string): object {
  return {
    ...applyActivities(context),
    ...fleetActivities(context),
    ...notifyActivities({ ...context, temporalUi }),
    ...restartActivities(context),
    ...refreshActivities({ ...context, aws: awsClients(context.api, context.flags) }),
  };
}
