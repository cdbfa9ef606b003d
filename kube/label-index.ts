import { compareText } from '../model/collections.js';
import { selects, type Selector } from '../model/kube/labels.js';
import type { Named } from '../model/kube/object.js';
import type { Informer } from './informer.js';

/** Finds an informer's objects by their labels, so that a workload's pods cost the same in any size of namespace. */
export class LabelIndex<T extends Named> {
  private readonly byLabel = new Map<string, Map<string, T>>();

  constructor(private readonly informer: Informer<T>) {
    informer.observe(({ name }, { before, after }) => {
      for (const label of labelsOf(before)) {
        const group = this.byLabel.get(label);
        if (group?.delete(name) && group.size === 0) this.byLabel.delete(label);
      }
      if (!after) return;
      for (const label of labelsOf(after))
        this.byLabel.set(label, (this.byLabel.get(label) ?? new Map<string, T>()).set(name, after));
    });
  }

  select(namespace: string, selector: Selector): T[] {
    const [smallest] = selector
      .filter(({ operator, values }) => namespace !== '' && operator === 'In' && values.length === 1)
      .map(({ key, values }) => this.byLabel.get(`${namespace}/${key}=${values.join()}`) ?? new Map<string, T>())
      .sort((a, b) => a.size - b.size);
    const candidates = smallest ? [...smallest.values()].sort(byName) : this.informer.list(namespace);
    return candidates.filter(({ labels }) => selects(selector, labels));
  }
}

function labelsOf(object: Named | undefined): string[] {
  return Object.entries(object?.labels ?? {}).map(([key, value]) => `${object?.namespace ?? ''}/${key}=${value}`);
}

/** As the API server lists them. */
function byName(a: Named, b: Named): number {
  return compareText(a.name, b.name);
}
