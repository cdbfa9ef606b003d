import { expect } from 'expect';
import { eventually } from './process.js';

/** Waits until the source's revisions have these verdicts, and the last has its snapshot. */
export function verdicts(space, target, expected) {
  return eventually(async () => {
    const revisions = await space.client.revisions(target);
    expect(revisions.map(({ verdict }) => verdict)).toEqual(expected);
    expect(revisions.at(-1).snapshot).toBeDefined();
    return revisions;
  });
}

export const dataOf = async (space, name) => (await space.get('v1', 'ConfigMap', name)).data;
