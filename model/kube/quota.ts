import { z } from 'zod';
import { listOf, metadataSchema, stringsSchema } from './object.js';
import { parseQuantity } from './quantity.js';

const amountsSchema = stringsSchema.default({});
/** Where a quota has one of these, every pod counts against it. */
const OF_EVERY_POD = /^(pods|count\/pods|((requests|limits)\.)?(cpu|memory))$/;

export const quotaSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ scopes: listOf(z.string()), scopeSelector: z.unknown().optional() }).prefault({}),
    status: z.object({ hard: amountsSchema, used: amountsSchema }).prefault({}),
  })
  .transform(({ metadata: { namespace, name }, spec, status: { hard, used } }) => {
    const coversAll = !spec.scopeSelector && spec.scopes.every((scope) => scope === 'NotTerminating');
    const isOverdrawn = (key: string): boolean => parseQuantity(used[key] ?? '0') > parseQuantity(hard[key] ?? '0');
    return {
      namespace,
      name,
      /** What is used beyond its limit, so that not even the place of an evicted pod is free for another. */
      overdrawn: Object.keys(hard).filter((key) => coversAll && OF_EVERY_POD.test(key) && isOverdrawn(key)),
    };
  });
export type Quota = z.output<typeof quotaSchema>;
