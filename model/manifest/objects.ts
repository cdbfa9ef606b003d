import { z } from 'zod';
import { isRecord } from '../collections.js';
import { describeIssues, PlainError } from '../errors.js';
import type { YamlFile } from './document.js';
import type { Value } from './scalars.js';
import type { YamlNode } from './tree.js';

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
  /** The object's own node, or the nearest around it when an alias stands for it. */
  node: YamlNode;
  /** Its document, and its place in that when it is an item of a list. */
  root: YamlNode;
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
  return [...file.documents()].flatMap(({ node, value }) => unpack(file, node, value));
}

export function unpack(
  file: YamlFile,
  node: YamlNode,
  value: Value,
  root = node,
  path: Manifest['path'] = [],
): Manifest[] {
  if (Array.isArray(value)) {
    const nodes = node.isSeq ? node.children() : undefined;
    return value.flatMap((item, index) => unpack(file, nodes?.next().value ?? node, item, root, [...path, index]));
  }
  if (!isFields(value)) return file.fail(node.start, 'expected a Kubernetes object, with apiVersion and kind');
  const { kind, items } = value;
  if (
    typeof kind === 'string' &&
    kind.endsWith('List') &&
    (Array.isArray(items) || (/^(Resource)?List$/.test(kind) && !items))
  ) {
    const list = node.isMap ? [...node.entries()].find(({ key }) => key.isScalar && key.text === 'items') : undefined;
    return unpack(file, list?.value ?? node, items ?? [], root, [...path, 'items']);
  }
  const header = headerSchema.safeParse(value);
  if (header.error && /(^|[\\/])kustomization\.ya?ml$/.test(file.name))
    return file.fail(node.start, 'a kustomization must be built first, as apply -k does');
  if (header.error) return file.fail(node.start, `not a Kubernetes object: ${describeIssues(header.error).join('; ')}`);
  const { metadata, ...type } = header.data;
  return [
    {
      ...type,
      namespace: metadata?.namespace ?? '',
      name: metadata?.name ?? '',
      object: value,
      file,
      node,
      root,
      path,
    },
  ];
}

export function placeOf({ file, node }: Manifest): string {
  return file.place(node.start);
}

/** Reads UTF-8, or the UTF-16 that PowerShell's `>` writes, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const [first, second] = bytes;
  const isLittle = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const isBig = (first === 0xfe && second === 0xff) || (first === 0 && second !== undefined && second !== 0);
  try {
    const text = new TextDecoder(isLittle ? 'utf-16le' : isBig ? 'utf-16be' : 'utf-8', { fatal: true }).decode(bytes);
    // The YAML library does not take a lone CR for the end of a line, as kubectl does.
    const lines = text.includes('\n') ? text : text.replaceAll('\r', '\n');
    // Files that were joined with `cat` can have a mark before each document.
    return lines.replace(/(?<=^|\n---\r?\n)\uFEFF|(?<=\n)\uFEFF(?=---)/g, '');
  } catch {
    throw new PlainError(`${name}: not UTF-8 or UTF-16 text. Save it as UTF-8.`);
  }
}
