import { HISTORIES } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { archiveOf } from '../../kube/rollback/archive.js';
import { bodiesOf } from '../../kube/rollback/bodies.js';
import { readFailures } from '../../kube/rollback/failures.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import type { Suspect } from '../../model/rollback/blame.js';
import { judgeChange } from '../../model/rollback/judgement.js';
import { markOfUndo, releaseBehind, takenBack, type Restoration, type UndoPlan } from '../../model/rollback/undo.js';
import { versionBesideReport } from '../../model/source/health-report.js';
import { historyName } from '../../model/source/history.js';
import { currentOf, keysToUndo, lastGoodOf } from '../../model/source/revisions.js';
import { changedKeys } from '../../model/source/source.js';
import { isSummarized } from '../../model/source/summarized.js';

/** Judges the change again, from the API server's own word. Nothing comes back unless an undo is due. It writes nothing. */
export async function planUndo(
  context: ClusterContext,
  namespace: string,
  source: SourceId,
): Promise<UndoPlan | undefined> {
  const history = await context.api.get(HISTORIES, namespace, historyName(source));
  const failures = await readFailures(context, context.live, namespace);
  const { failure, isDue } = (history && judgeChange(history, failures, archiveOf(context))) ?? {};
  if (!failure || !isDue) return undefined;
  const planned = await Promise.all(failure.suspects.map((suspect) => planRestoration(context, suspect)));
  const restorations = planned.filter((one) => one !== undefined);
  return restorations.length === planned.length ? { symptom: failure.symptom, restorations } : undefined;
}

async function planRestoration(context: ClusterContext, suspect: Suspect): Promise<Restoration | undefined> {
  const { history, log } = suspect;
  const content = suspect.source?.content ?? new Map<string, string>();
  const { namespace, source } = history;
  const good = log && lastGoodOf(log);
  // The verdict goes on the log first, so that the content is known as bad whatever becomes of this workflow.
  if (!good || currentOf(log).verdict === 'Pending') return undefined;
  const live = (await context.api.get(bodiesOf(source), namespace, splitSource(source).name))?.metadata;
  const changed = changedKeys(archiveOf(context).contentOf(history, good) ?? new Map(), content);
  const undone = keysToUndo(log, suspect.keys);
  const isVersioned = history.versions?.isOn;
  // A summarized history cannot tell the keys apart, and a pod reads a snapshot whole.
  const keys = isSummarized(history.content) || isVersioned ? changed : changed.filter((key) => undone.has(key));
  const failed = currentOf(log);
  return (
    live && {
      namespace,
      source,
      uid: live.uid,
      resourceVersion: live.resourceVersion,
      version: versionBesideReport(live),
      failed,
      good,
      isVersioned,
      release: releaseBehind(failed, live.annotations),
      keys: keys.length < changed.length ? keys : undefined,
      takenBack: takenBack(log, good, keys, (key) => content.has(key)),
      mark: markOfUndo(failed, good, Date.now()),
    }
  );
}
