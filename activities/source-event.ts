import { log } from '@temporalio/activity';
import { emitEvent, type Notice } from '../kube/events.js';
import type { ClusterContext } from '../kube/restart/context.js';
import { bodiesOf } from '../kube/rollback/bodies.js';
import { messageOf } from '../model/errors.js';
import { splitSource, type SourceId } from '../model/kube/reference.js';

/** An Event is a courtesy, and nothing fails with it. */
export async function tellOnSource(
  context: ClusterContext,
  namespace: string,
  source: SourceId,
  notice: Notice,
): Promise<void> {
  const { kind, name } = splitSource(source);
  const watched = context.sources[kind];
  const uid = watched && context.cache.of(watched).get(namespace, name)?.uid;
  const { apiVersion, kind: apiKind } = watched ?? bodiesOf(source);
  await emitEvent(context.api, { apiVersion, kind: apiKind, namespace, name, uid }, notice).catch((error: unknown) => {
    log.warn(`Cannot emit an Event: ${messageOf(error)}`);
  });
}
