import { AnnotationReader } from '../kube/annotations.js';
import type { Strings } from '../kube/object.js';
import { CHECKS_ANNOTATION, parseChecks, type Check } from './check.js';

export interface Declared {
  checks: Check[];
  problems: string[];
}

/** For a source or a namespace. */
export function readChecks(annotations: Strings = {}): Declared {
  const reader = new AnnotationReader(annotations);
  return { checks: reader.read(CHECKS_ANNOTATION, parseChecks) ?? [], problems: reader.problems };
}
