/** An undo of a versioned source is a request to the worker, since only that can change what pods are given. */
import { setTimeout as sleep } from 'node:timers/promises';
import { HISTORIES } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { History } from '../../model/source/history.js';
import { currentOf, type Revision } from '../../model/source/revisions.js';
import { command } from '../../model/status/status.js';
import type { Connections } from '../connections.js';
import { consumersOf } from '../restart/readers.js';

const PATIENCE = 15 * SECOND;

/** Returns once new pods are given that revision. */
export async function serveRevision(to: Connections, history: History, revision: Revision): Promise<void> {
  const { namespace, name, source, changes } = history;
  const [carrier] = await consumersOf(await to.readers(), namespace, source);
  if (!carrier) throw new PlainError(`No workload reads ${source}, so there is nothing to undo.`);
  await to.records.undo(history, revision.number, carrier);

  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(200)) {
    const later = await to.api.get(HISTORIES, namespace, name);
    if (later?.revisionLog && currentOf(later.revisionLog).digest === revision.digest) return;
    if (later?.changes !== changes)
      throw new PlainError(
        `${source} has just been edited, so nothing was undone. See: ${command('diff', source, namespace)}`,
      );
  }
  throw new PlainError(
    `The worker has yet to make the undo. See what came of it with: ${command('history', source, namespace)}`,
  );
}
