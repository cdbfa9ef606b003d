import { z } from 'zod';
import { describeIssues, PlainError } from '../errors.js';
import { listOf } from '../kube/object.js';
import { fieldSpecSchema } from './field-spec.js';
import { DEFAULT_PREFIX } from './keys.js';
import { resourceSelectorSchema } from './selector.js';

const configSchema = z
  .strictObject({
    apiVersion: z.string().optional(),
    kind: z.literal('HashAnnotator').optional(),
    metadata: z.unknown().optional(),
    auto: z.boolean().default(false),
    prefix: z
      .string()
      .transform((text) => text.replace(/\/$/, ''))
      .pipe(
        z
          .string()
          .max(253)
          .regex(
            /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
            'expected a DNS name such as example.com',
          ),
      )
      .default(DEFAULT_PREFIX),
    targets: listOf(resourceSelectorSchema),
    resources: listOf(resourceSelectorSchema),
    fieldSpecs: listOf(fieldSpecSchema),
  })
  .refine(({ auto, fieldSpecs }) => !auto || fieldSpecs.length === 0, {
    path: ['fieldSpecs'],
    error: 'auto writes to pod templates, so it takes none',
  });
export type AnnotatorConfig = z.output<typeof configSchema>;

/** `place` leads the error message. */
export function parseAnnotatorConfig(value: unknown, place: string): AnnotatorConfig {
  const { data, error } = configSchema.safeParse(value);
  if (error) throw new PlainError(`${place}: ${describeIssues(error).join('; ')}`);
  return data;
}
