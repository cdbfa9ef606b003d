import { z } from 'zod';
import { parseDuration } from '../duration.js';
import { selectorSchema, selects } from '../kube/labels.js';
import { parsedBy, type Strings } from '../kube/object.js';

const MOST_STAGES = 20;

const stageSchema = z.strictObject({
  name: z.string().regex(/^[a-z0-9][-a-z0-9]{0,62}$/, 'expected a name such as eu-west'),
  namespaceSelector: selectorSchema,
  bake: parsedBy(parseDuration).default(0),
});
export type Stage = z.output<typeof stageSchema>;

export const stagesSchema = z
  .array(stageSchema)
  .max(MOST_STAGES)
  .refine((stages) => new Set(stages.map(({ name }) => name)).size === stages.length, 'two stages have one name');

/** A stage with its place among them all. */
export interface NumberedStage extends Stage {
  index: number;
}

/** The first stage that selects a namespace with these labels. */
export function stageOf(stages: readonly Stage[], labels: Strings | undefined): NumberedStage | undefined {
  const index = stages.findIndex(({ namespaceSelector }) => selects(namespaceSelector, labels));
  const stage = stages[index];
  return stage && { ...stage, index };
}
