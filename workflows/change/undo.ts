import type { RollbackActivities, UndoReport } from '../../activities/rollback/index.js';
import type { SourceId } from '../../model/kube/reference.js';
import type { Attempt, UndoPlan } from '../../model/rollback/undo.js';
import { BRIEF } from '../options.js';
import { labelledActivities } from '../timeline.js';

/** Not local activities: the plan must be in Temporal's history before the source is written to. */
const step = labelledActivities<RollbackActivities>({ ...BRIEF, startToCloseTimeout: '15s' });

/** Restores the sources that the evidence blames. Nothing comes back when there is nothing to tell. */
export async function undoChange(
  namespace: string,
  source: SourceId,
): Promise<(UndoReport & { isUndone: boolean }) | undefined> {
  const plan = await step('Check the evidence').planUndo(namespace, source);
  if (!plan) {
    const report = await step('Restore the names in the pod templates').undoRenames(namespace, source);
    return report && { ...report, isUndone: true };
  }

  const attempts = (await failDryRun(plan)) ?? (await restoreAll(plan));
  if (attempts.every(({ outcome }) => outcome.result === 'overtaken')) return undefined;
  const report = await step('Record the undo').recordUndo(plan.symptom, attempts);
  return { ...report, isUndone: attempts.some(({ outcome }) => outcome.result === 'restored') };
}

/** Sources that changed together are undone together, so none is written until each has passed a dry run. */
async function failDryRun({ restorations }: UndoPlan): Promise<Attempt[] | undefined> {
  if (restorations.length === 1) return undefined;
  for (const restoration of restorations) {
    const outcome = await step(`Try the undo of ${restoration.source}`).restoreSource(restoration, 'dryRun');
    if (outcome.result === 'restored') continue;
    if (outcome.result !== 'refused') return [{ restoration, outcome }];
    const along = { ...outcome, cause: `it goes with ${restoration.source}` };
    return restorations.map((one) => ({ restoration: one, outcome: one === restoration ? outcome : along }));
  }
  return undefined;
}

async function restoreAll({ restorations }: UndoPlan): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  for (const restoration of restorations) {
    const title = `Restore revision ${restoration.good.number} of ${restoration.source}`;
    const outcome = await step(title).restoreSource(restoration, attempts.length === 0 ? 'first' : 'sequel');
    attempts.push({ restoration, outcome });
    // The evidence was against them all together.
    if (outcome.result !== 'restored') break;
  }
  return attempts;
}
