import { upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Phase } from '../model/status/status.js';
import { SEARCH_ATTRIBUTES } from './contract.js';

/** Whether this run was started with the attributes, which proves that the server knows them. */
export function isIndexed(): boolean {
  return indexedPhase() !== undefined;
}

/** Makes the rollout findable by its phase. An upsert of an attribute that the server lacks would wedge the run. */
export function indexPhase(phase: Phase): void {
  if (isIndexed() && indexedPhase() !== phase) upsertSearchAttributes([{ key: SEARCH_ATTRIBUTES.phase, value: phase }]);
}

function indexedPhase(): string | undefined {
  return workflowInfo().typedSearchAttributes.get(SEARCH_ATTRIBUTES.phase);
}
