import type { Fields } from '../manifest/objects.js';
import { enumerate } from '../text.js';
import { describeObject, type Identity, type ObjectResult } from './result.js';

/** Something that an apply would do to the cluster, and that its own dry run therefore cannot count on. */
export interface Effect extends Identity {
  /** `drop` is for an object that has left the set, in an apply that does not prune. */
  verb: 'create' | 'update' | 'replace' | 'prune' | 'drop';
  /** Its manifest, or else the live object. */
  object: Fields;
}

export const VERBS: Partial<Record<ObjectResult['result'], Effect['verb']>> = {
  created: 'create',
  configured: 'update',
  replaced: 'replace',
};

export function isLeaving({ verb }: Effect): boolean {
  return verb === 'prune' || verb === 'drop';
}

/** The way out never says to leave the refused object out: with `--prune`, that would delete it. */
export function describeEffects(effects: readonly Effect[]): string {
  const changes = enumerate(effects.map((one) => `${one.verb} ${describeObject(one)}`));
  const flag = effects.some(isLeaving) ? ' with --prune' : '';
  return (
    `This set would ${changes}, which may end that, but it is judged by the cluster as it is. ` +
    `Make that change first, in an apply of its own${flag} that has the rest of the set as it was last applied.`
  );
}
