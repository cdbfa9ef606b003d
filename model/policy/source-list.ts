/** How people name sources, in annotations and in policies. */
import { PlainError } from '../errors.js';
import { knownKind } from '../kube/kinds.js';
import { isSourceId, splitSource, type SourceId } from '../kube/reference.js';
import { anchored, literal, type Pattern } from './pattern.js';

export const NAME = /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/;

/** A star after a character of a name, where a regex has little use for one. */
const SHELL_STAR = /(?<=^|[-a-z0-9|(])(?<!\\[a-z])\*/g;

export function parseSource(text: string): SourceId {
  const id = withKind(text);
  if (NAME.test(splitSource(id).name)) return id;
  throw notASource(text);
}

/** A name, a name with `*` in it, or a Go regex for the whole name. The pattern is tested on a source's id. */
export function parseSourcePattern(text: string): Pattern {
  const { kind, name } = splitSource(withKind(text));
  if (!/[*+?|()[\]{}^$\\]/.test(name)) return literal(parseSource(text));
  const pattern = anchored(name.replace(SHELL_STAR, '.*'));
  return { source: text, test: (id) => id.startsWith(`${kind}/`) && pattern.test(id.slice(kind.length + 1)) };
}

function withKind(text: string): SourceId {
  const id = text.replace(/^[^/]*/, (kind) => knownKind(kind) ?? kind);
  if (isSourceId(id)) return id;
  throw notASource(text);
}

function notASource(text: string): PlainError {
  return new PlainError(`${JSON.stringify(text)} is neither configmap/NAME nor secret/NAME`);
}
