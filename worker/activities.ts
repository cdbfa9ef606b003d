import { applyActivities } from '../activities/apply/index.js';
import { changeActivities } from '../activities/change/index.js';
import { freezeActivities } from '../activities/freeze.js';
import { notifyActivities } from '../activities/notify.js';
import { awsClients, refreshActivities } from '../activities/refresh/index.js';
import { restartActivities } from '../activities/restart/index.js';
import { rollbackActivities } from '../activities/rollback/index.js';
import { stagesActivities } from '../activities/stages/index.js';
import type { ControllerContext } from './controllers/context.js';

/** Those of a feature that is switched off are there too, so that a request for it gets a clear refusal. */
export function allActivities(context: ControllerContext, temporalUi: string): object {
  return {
    ...applyActivities(context),
    ...changeActivities(context),
    ...freezeActivities(context),

    ...notifyActivities({ ...context, temporalUi }),
    ...restartActivities(context),
    ...rollbackActivities(context),
    ...stagesActivities(context),
    ...refreshActivities({ ...context, ...awsClients(context.api, context.flags) }),
  };
}
