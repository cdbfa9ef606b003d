import { z } from 'zod';
import { groupBy } from '../collections.js';
import { parseDuration } from '../duration.js';
import { selectorSchema, selects, type Selector } from '../kube/labels.js';
import { parsedBy, type Strings } from '../kube/object.js';

const MOST_STAGES = 20;

const stageSchema = z.strictObject({
  name: z.string().regex(/^[a-z0-9][-a-z0-9]{0,62}$/, 'expected a name such as eu-west'),
  namespaceSelector: selectorSchema,
  bake: parsedBy(parseDuration).default(0),
});

export const stagesSchema = z
  .array(stageSchema)
  .max(MOST_STAGES)
  .refine((stages) => new Set(stages.map(({ name }) => name)).size === stages.length, 'two stages have one name');

export interface Stage {
  name: string;
  /** Its place among them all. */
  index: number;
  selectors: Selector[];
  bake: number;
}

/** Those of one name, from several AutoApplyConfigs, are one stage. */
export function mergeStages(stages: z.output<typeof stagesSchema>): Stage[] {
  return [...groupBy(stages, ({ name }) => name)].map(([name, parts], index) => ({
    name,
    index,
    selectors: parts.map(({ namespaceSelector }) => namespaceSelector),
    bake: Math.max(...parts.map(({ bake }) => bake)),
  }));
}

/** The first stage that selects a namespace with these labels. */
export function stageOf(stages: readonly Stage[], labels: Strings | undefined): Stage | undefined {
  return stages.find(({ selectors }) => selectors.some((selector) => selects(selector, labels)));
}
