import { selects } from '../model/kube/labels.js';
import type { Named } from '../model/kube/object.js';
import type { Reader } from './api.js';
import type { Resource } from './resources.js';

/** Answers for one kind from a list that was read of one namespace, and leaves all else to `reader`. */
export function withListed<L extends Named>(
  reader: Reader,
  kind: Resource<L>,
  namespace: string,
  items: readonly L[],
): Reader {
  const listed = <T extends Named>(resource: Resource<T>, asked: string): readonly T[] | undefined =>
    Object.is(resource, kind) && asked === namespace ? (items as readonly Named[] as readonly T[]) : undefined;
  return {
    discovery: reader.discovery,
    get: async (resource, asked, name) => {
      const all = listed(resource, asked);
      return all ? all.find((one) => one.name === name) : reader.get(resource, asked, name);
    },
    list: async (resource, asked, selector = []) =>
      listed(resource, asked)?.filter(({ labels }) => selects(selector, labels)) ??
      reader.list(resource, asked, selector),
  };
}
