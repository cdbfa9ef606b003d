import { selects, type Selector } from '../model/kube/labels.js';
import type { Named } from '../model/kube/object.js';
import type { Api, Reader } from './api.js';
import type { Discovery } from './discovery.js';
import { Informer, type WatchOptions } from './informer.js';
import { LabelIndex } from './label-index.js';
import { PODS, type Resource } from './resources.js';

/** Answers from watches for the kinds that it was given, and from the API server for all others. */
export class Cache implements Reader {
  readonly discovery: Discovery;
  /** The namespaces that are watched, or [''] for all. */
  readonly scopes: string[];
  private readonly informers: Map<Resource<Named>, Informer<Named>>;
  private readonly podIndex?: LabelIndex<Named>;

  /** With no `namespaces`, all are watched. */
  constructor(
    private readonly api: Api,
    resources: Resource<Named>[],
    namespaces: string[],
    options: WatchOptions,
  ) {
    this.scopes = namespaces.length > 0 ? namespaces : [''];
    const scopes = ({ namespaced }: Resource<Named>): string[] => (namespaced ? this.scopes : ['']);
    this.discovery = api.discovery;
    this.informers = new Map(resources.map((one) => [one, new Informer(api, one, scopes(one), options)]));
    if (this.has(PODS)) this.podIndex = new LabelIndex<Named>(this.of<Named>(PODS));
  }

  /** One kind after another, which keeps the peak of memory low. */
  async start(signal: AbortSignal): Promise<void> {
    for (const informer of this.informers.values()) await informer.start(signal);
  }

  all(): Informer<Named>[] {
    return [...this.informers.values()];
  }

  has(resource: Resource<Named>): boolean {
    return this.informers.has(resource);
  }

  of<T extends Named>(resource: Resource<T>): Informer<T> {
    const informer = this.informers.get(resource);
    if (!informer) throw new Error(`${resource.plural} are not watched`);
    return informer as unknown as Informer<T>;
  }

  async get<T extends Named>(resource: Resource<T>, namespace: string, name: string): Promise<T | undefined> {
    return this.informers.has(resource)
      ? this.of(resource).get(namespace, name)
      : this.api.get(resource, namespace, name);
  }

  async list<T extends Named>(resource: Resource<T>, namespace: string, selector: Selector = []): Promise<T[]> {
    if (!this.informers.has(resource)) return this.api.list(resource, namespace, selector);
    if (this.podIndex && Object.is(resource, PODS)) return this.podIndex.select(namespace, selector) as T[];
    return this.of(resource)
      .list(namespace)
      .filter(({ labels }) => selects(selector, labels));
  }
}
