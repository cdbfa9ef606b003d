import { z } from 'zod';
import { PlainError } from '../errors.js';
import { isFields, placeOf, type Manifest } from '../manifest/objects.js';
import { MOST_DEPTH } from '../manifest/parser.js';
import { child, type Path } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import { groupOf, nameOf, parsedBy } from '../kube/object.js';
import { versionOf } from './selector.js';

/** Slashes part the steps, and `a\/b` is one key. */
export function parseFieldPath(text: string): string[] {
  const steps = text.replace(/^\//, '').split(/(?<!\\)\//);
  if (steps.length > MOST_DEPTH) throw new PlainError(`a path may have at most ${MOST_DEPTH} steps`);
  if (steps.includes('')) throw new PlainError(`${JSON.stringify(text)} has an empty step`);
  return steps.map((step) => step.replaceAll('\\/', '/'));
}

export const fieldSpecSchema = z.strictObject({
  group: z.string().default(''),
  version: z.string().default(''),
  kind: z.string().default(''),
  path: parsedBy(parseFieldPath),
  create: z.boolean().default(false),
});
export type FieldSpec = z.output<typeof fieldSpecSchema>;

/** The places of the maps that a field spec names in an object, whether they exist or are to be made. */
export function placesOf({ group, version, kind, path: steps, create }: FieldSpec, manifest: Manifest): Path[] {
  const { apiVersion } = manifest;
  const wanted = [
    [group, groupOf(apiVersion)],
    [version, versionOf(apiVersion)],
    [kind, manifest.kind],
  ];
  if (wanted.some(([want, have]) => want !== '' && want !== have)) return [];

  const walk = (value: Value | undefined, rest: string[], at: Path): Path[] => {
    if (Array.isArray(value) && rest.length > 0)
      return value.flatMap((item, index) => walk(item, rest, [...at, index]));
    if (value !== undefined && value !== null && !isFields(value))
      throw new PlainError(`${placeOf(manifest)}: ${at.join('/')} of ${nameOf(manifest)} is not a map`);
    const [step, ...further] = rest;
    if (step === undefined) return [at];
    // `containers[]` names a list, which is never made.
    const key = step.replace(/\[\]$/, '');
    const inner = child(value, key);
    const mayCreate = key === step && (create || (further.length === 0 && key === 'annotations'));
    return (inner === undefined || inner === null) && !mayCreate ? [] : walk(inner, further, [...at, key]);
  };
  return walk(manifest.object, steps, []);
}
