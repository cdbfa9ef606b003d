import { parseDuration } from '../duration.js';
import { AnnotationReader } from '../kube/annotations.js';
import { GROUP, type Strings } from '../kube/object.js';

/** For a source or a namespace. A mistyped value holds its rollouts, since no time can be guessed in its place. */
export function readBake(annotations: Strings = {}): { bake?: number; problems: string[] } {
  const reader = new AnnotationReader(annotations);
  return { bake: reader.read(`${GROUP}/bake`, parseDuration), problems: reader.problems };
}
