import type { Logger } from 'pino';
import { awsClients, tendGroup, type Tended } from '../../../activities/refresh/index.js';
import { messageOf } from '../../../model/errors.js';
import type { Group } from '../../../model/refresh/group.js';
import { DRAIN_POLL, RELEASED } from '../../../model/refresh/plan.js';
import { workQueue, type ControllerContext } from '../context.js';

/** Drains the instances that wait behind the worker's hook, in or outside a refresh. It needs no Temporal. */
export function drainTerminations(context: ControllerContext): void {
  const { api, flags, log } = context;
  const { drainTag: tags, drainHook: hook } = flags;
  if (!tags || !hook) return;
  const deps = { ...context, ...awsClients(api, flags) };
  const groups = new Map<string, { group: Group; tended?: Tended }>();

  // A failure waits for the next look: the whole account shares one allowance of requests.
  const tending = workQueue(context, 'drain', 4, async (name) => {
    const known = groups.get(name);
    if (!known) return;
    try {
      const before = known.tended;
      const others = [...groups.values()].filter((one) => one !== known).map(({ group }) => group);
      known.tended = await tendGroup(deps, hook, known.group, others, before);
      logNews(log.child({ group: name }), known.tended, before);
    } catch (error) {
      log.warn({ group: name }, `Cannot drain: ${messageOf(error)}`);
    }
  });

  let hasLooked = false;
  const looking = workQueue(context, 'terminations', 1, async (key) => {
    try {
      const found = await (await deps.aws({})).groups({ tags });
      if (found.length === 0 && !hasLooked) log.warn({ tags }, 'No Auto Scaling group has the tags of --drain-tag');
      hasLooked = true;
      for (const name of groups.keys()) if (!found.some((group) => group.name === name)) groups.delete(name);
      for (const group of found) {
        groups.set(group.name, Object.assign(groups.get(group.name) ?? {}, { group }));
        tending.add(group.name);
      }
    } catch (error) {
      log.warn({ tags }, `Cannot find the groups of --drain-tag: ${messageOf(error)}`);
    }
    looking.add(key, Math.min(flags.awsPollInterval, DRAIN_POLL));
  });
  looking.add('groups');
}

function logNews(log: Logger, { pending, warnings, drains }: Tended, before?: Tended): void {
  for (const line of pending) if (!before?.pending.includes(line)) log.info(line);
  for (const line of warnings) if (!before?.warnings.includes(line)) log.warn(line);
  for (const [id, since] of Object.entries(drains))
    if (since === RELEASED && before?.drains[id] !== RELEASED) log.info(`Let AWS terminate ${id}`);
}
