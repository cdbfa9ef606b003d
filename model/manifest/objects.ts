import { isMap, isSeq, type ParsedNode } from 'yaml';
import { z } from 'zod';
import { isRecord } from '../collections.js';
import { describeIssues, PlainError } from '../errors.js';
import type { YamlFile } from './document.js';
import { keyOf, startOf } from './parser.js';
import type { Value } from './scalars.js';

export type Fields = Record<string, Value>;

/** One Kubernetes object, and where it was written. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  /** '' when the manifest names none. */
  namespace: string;
  name: string;
  object: Fields;
  file: YamlFile;
  /** Its offset in the file, or that of the nearest node around it when an alias stands for it. */
  start: number;
  /** The offset of its document, and its place in that when it is an item of a list. */
  root: number;
  path: (string | number)[];
}

const headerSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.object({ name: z.string().nullish(), namespace: z.string().nullish() }).nullish(),
});

export function isFields(value: Value | undefined): value is Fields {
  return isRecord(value);
}

/** Every object in a file, with lists unpacked. */
export function manifestsIn(file: YamlFile): Manifest[] {
  return Array.from(file.documents(), ({ node, value }) => unpack(file, node, value)).flat();
}

export function unpack(
  file: YamlFile,
  node: ParsedNode,
  value: Value,
  root = startOf(node),
  path: Manifest['path'] = [],
): Manifest[] {
  const start = startOf(node);
  if (Array.isArray(value)) {
    const nodes = isSeq(node) ? node.items : [];
    return value.flatMap((item, index) => unpack(file, nodes[index] ?? node, item, root, [...path, index]));
  }
  if (!isFields(value)) return file.fail(start, 'expected a Kubernetes object, with apiVersion and kind');
  const { kind, items } = value;
  if (
    typeof kind === 'string' &&
    kind.endsWith('List') &&
    (Array.isArray(items) || (/^(Resource)?List$/.test(kind) && !items))
  ) {
    const list = isMap(node) ? node.items.find((entry) => keyOf(entry) === 'items') : undefined;
    return unpack(file, list?.value ?? node, items ?? [], root, [...path, 'items']);
  }
  const header = headerSchema.safeParse(value);
  if (header.error && /(^|[\\/])kustomization\.ya?ml$/.test(file.name))
    return file.fail(start, 'a kustomization must be built first, as apply -k does');
  if (header.error) return file.fail(start, `not a Kubernetes object: ${describeIssues(header.error).join('; ')}`);
  const { metadata, ...type } = header.data;
  return [
    {
      ...type,
      namespace: metadata?.namespace ?? '',
      name: metadata?.name ?? '',
      object: value,
      file,
      start,
      root,
      path,
    },
  ];
}

export function placeOf({ file, start }: Manifest): string {
  return file.place(start);
}

export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new PlainError(`${name}: not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Mends two things that kubectl accepts and the YAML library does not. */
export function tidyYaml(text: string): string {
  // Lines can end in a lone CR.
  const lines = text.includes('\n') ? text : text.replaceAll('\r', '\n');
  // Files that were joined with `cat` can have a byte order mark before each document.
  return lines.replace(/(?<=^|\n---\r?\n)\uFEFF|(?<=\n)\uFEFF(?=---)/g, '');
}
