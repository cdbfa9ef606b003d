import { selects, type Selector } from '../model/labels.js';
import type { Named } from '../model/object.js';
import type { Api, Reader } from './api.js';
import type { Discovery } from './discovery.js';
import { Informer, type WatchOptions } from './informer.js';
import type { Resource } from './resources.js';

/** Answers from watches for the kinds that it was given, and from the API server for all others. */
export class Cache implements Reader {
  readonly discovery: Discovery;
  /** The namespaces that are watched, or [''] for all. */
  readonly scopes: string[];
  private readonly informers: Map<Resource<Named>, Informer<Named>>;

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
  }

  /** One kind after another, which keeps the peak of memory low. */
  async start(signal: AbortSignal): Promise<void> {
    for (const informer of this.informers.values()) await informer.start(signal);
  }

  all(): Informer<Named>[] {
    return [...this.informers.values()];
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
    return this.of(resource)
      .list(namespace)
      .filter(({ labels }) => selects(selector, labels));
  }
}
