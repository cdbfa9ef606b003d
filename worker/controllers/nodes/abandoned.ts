import { awsClients, cleanUp } from '../../../activities/refresh/index.js';
import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { readEntries, REGISTER } from '../../../kube/refresh/register.js';
import { messageOf } from '../../../model/errors.js';
import { DRAIN_POLL } from '../../../model/refresh/plan.js';
import { workQueue, type ControllerContext } from '../context.js';
import { keepOwnObject } from '../policy/own-objects.js';

/** Takes back the hooks and cordons of refreshes whose workflows were terminated or lost. */
export function cleanUpAbandoned(context: ControllerContext, rollouts: Rollouts): void {
  const { api, flags, log } = context;
  const deps = { ...context, ...awsClients(api, flags) };
  const queue = workQueue(context, 'abandoned-refreshes', 1, async (key) => {
    const entries = await readEntries(context);
    for (const entry of entries) {
      const { holder, group } = entry;
      if (await rollouts.isRunning(holder.id, holder.run)) continue;
      const about = { workflowId: holder.id, group: group.name };
      // A failure waits for the next look: the whole account shares one allowance of requests.
      const isDone = await cleanUp(deps, entry).catch((error: unknown) =>
        log.warn(about, `Cannot clean up after a refresh: ${messageOf(error)}`),
      );
      if (isDone) log.info(about, 'Cleaned up after a refresh whose workflow has ended');
    }
    if (entries.length > 0) queue.add(key, Math.min(flags.awsPollInterval, DRAIN_POLL));
  });
  queue.add(REGISTER);
  keepOwnObject(context, 'configmap', REGISTER, queue, { onEdit: true });
}
