import type { ClusterContext } from '../../kube/restart/context.js';
import type { SourceId } from '../../model/kube/reference.js';
import type { Attempt, Restoration, RestoreResult, UndoPlan } from '../../model/rollback/undo.js';
import type { Meter } from '../meter.js';
import { planUndo } from './plan-undo.js';
import { recordUndo, type UndoReport } from './record-undo.js';
import { restoreSource, type Turn } from './restore-source.js';
import { undoRenames } from './undo-renames.js';

export type { UndoReport };

export interface RollbackActivities {
  planUndo(namespace: string, source: SourceId): Promise<UndoPlan | undefined>;
  restoreSource(restoration: Restoration, turn: Turn): Promise<RestoreResult>;
  recordUndo(symptom: string, attempts: Attempt[]): Promise<UndoReport>;
  undoRenames(namespace: string, source: SourceId): Promise<UndoReport | undefined>;
}

export function rollbackActivities(context: ClusterContext & { meter: Meter }): RollbackActivities {
  return {
    planUndo: (namespace, source) => planUndo(context, namespace, source),
    restoreSource: (restoration, turn) => restoreSource(context, restoration, turn),
    recordUndo: (symptom, attempts) => recordUndo(context, symptom, attempts),
    undoRenames: (namespace, source) => undoRenames(context, namespace, source),
  };
}
