import type { Rollouts } from '../../../client/temporal/rollouts.js';
import { emitRefreshEvent, noticeOf, refreshables, removeAnnotations } from '../../../kube/refresh/refreshables.js';
import { SECOND } from '../../../model/duration.js';
import {
  CANCEL_ANNOTATIONS,
  REFRESHABLE,
  REQUEST_ANNOTATIONS,
  type RefreshableKind,
  type Wishes,
} from '../../../model/refresh/request.js';
import { REFRESH } from '../../../workflows/contract.js';
import { workQueue, type ControllerContext } from '../context.js';
import { watchOptional } from './watch.js';

const LOOK_AGAIN = 15 * SECOND;

/** Turns annotations on Giant Swarm's resources into refreshes and cancels. Their CRDs may come at any time. */
export function triggerRefreshes(context: ControllerContext, rollouts: Rollouts): void {
  for (const kind of Object.keys(REFRESHABLE) as RefreshableKind[]) {
    const queue = workQueue(context, kind, 4, async (key) => {
      const [namespace = '', name = ''] = key.split('/');
      const wishes = informer.get(namespace, name)?.wishes;
      if (!wishes || !asksAnything(wishes)) return;
      if (await reconcile(context, rollouts, { kind, namespace, name })) queue.add(key, LOOK_AGAIN);
    });
    const { informer, start } = watchOptional(context, refreshables(kind));
    informer.subscribe(({ namespace, name }) => queue.add(`${namespace}/${name}`));
    void start();
  }
}

function asksAnything({ refresh, cancel, accepted }: Wishes): boolean {
  return refresh !== false || cancel || accepted;
}

/** True when a workflow runs, whose end may leave something to do. */
async function reconcile(
  { api, log }: ControllerContext,
  rollouts: Rollouts,
  target: { kind: RefreshableKind; namespace: string; name: string },
): Promise<boolean> {
  const { kind, namespace, name } = target;
  const id = rollouts.idOf(REFRESH, target);
  // In this order: a workflow removes its annotations before it ends, so they cannot be mistaken for a new request.
  const isRunning = await rollouts.isRunning(id);
  const object = await api.get(refreshables(kind), namespace, name);
  if (!object) return false;
  const { refresh, cancel, accepted, problems } = object.wishes;

  if (cancel) {
    if (isRunning) await rollouts.signal(id, 'cancel');
    await removeAnnotations(api, kind, object, CANCEL_ANNOTATIONS);
    return isRunning;
  }
  if (isRunning) return true;
  if (accepted) {
    const message =
      "The workflow of this request was terminated or lost. A refresh that it began in AWS goes on, unless it drains this cluster's nodes.";
    await emitRefreshEvent(api, kind, object, {
      ...noticeOf({ reason: 'WorkflowEnded', message }),
      id: object.resourceVersion,
    });
    await removeAnnotations(api, kind, object, REQUEST_ANNOTATIONS);
    return false;
  }
  if (refresh === false) return false;
  if (problems.length > 0) {
    const message = `${problems.join('; ')}. No refresh starts until that is corrected.`;
    log.warn({ object: `${namespace}/${kind}/${name}` }, message);
    await emitRefreshEvent(api, kind, object, { type: 'Warning', reason: 'InvalidAnnotation', message, id: '' });
    return false;
  }
  await rollouts.startRefresh({ target, settings: {}, annotated: true });
  return true;
}
