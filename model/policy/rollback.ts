import { z } from 'zod';
import { AnnotationReader, oneOf } from '../kube/annotations.js';
import { GROUP, type Strings } from '../kube/object.js';

/** From the one that writes least to the one that writes most. */
export const ROLLBACK_MODES = ['Off', 'Manual', 'Auto'] as const;
export type RollbackMode = (typeof ROLLBACK_MODES)[number];

/** kubectl reads an unquoted `Off` as false. */
export const rollbackModeSchema = z.preprocess((value) => (value === false ? 'Off' : value), z.enum(ROLLBACK_MODES));

/** Of the AutoApplyConfigs that say anything, the one that writes least wins. */
export function leastMode(modes: readonly (RollbackMode | undefined)[]): RollbackMode {
  return ROLLBACK_MODES.find((mode) => modes.includes(mode)) ?? 'Off';
}

/** For a source or a namespace. */
export function readRollback(annotations: Strings = {}): { mode?: RollbackMode; problems: string[] } {
  const reader = new AnnotationReader(annotations);
  const mode = reader.read(`${GROUP}/rollback`, (text) =>
    oneOf(...ROLLBACK_MODES)(text.replace(/^[a-z]/, (letter) => letter.toUpperCase())),
  );
  return { mode, problems: reader.problems };
}
