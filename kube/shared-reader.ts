import pLimit from 'p-limit';
import { formatSelector, type Selector } from '../model/kube/labels.js';
import type { Named } from '../model/kube/object.js';
import type { Api, Reader } from './api.js';
import type { Discovery } from './discovery.js';
import type { Resource } from './resources.js';

/** Each request under way takes a connection, and a TLS handshake costs far more than a request. */
const MOST_AT_ONCE = 32;

interface Line {
  sent: Promise<unknown>;
  /** Goes out when the one that was sent has ended. */
  next?: Promise<unknown>;
}

/**
 * Reads from the API server, with one request for all who want the same thing at once: 200 rollouts of one
 * change all ask for its ConfigMap. Nobody joins a request that is under way, so no answer is older than its question.
 */
export class SharedReader implements Reader {
  readonly discovery: Discovery;
  private readonly limit = pLimit(MOST_AT_ONCE);
  private readonly lines = new WeakMap<object, Map<string, Line>>();

  constructor(private readonly api: Pick<Api, 'get' | 'list' | 'discovery'>) {
    this.discovery = api.discovery;
  }

  get<T extends Named>(resource: Resource<T>, namespace: string, name: string): Promise<T | undefined> {
    return this.share(resource, `${namespace}/${name}`, () => this.api.get(resource, namespace, name));
  }

  list<T extends Named>(resource: Resource<T>, namespace: string, selector: Selector = []): Promise<T[]> {
    const key = `${namespace}?${formatSelector(selector)}`;
    return this.share(resource, key, () => this.api.list(resource, namespace, selector));
  }

  private share<T>(resource: object, key: string, read: () => Promise<T>): Promise<T> {
    const lines = this.lines.get(resource) ?? new Map<string, Line>();
    this.lines.set(resource, lines);
    const send = (): Promise<T> => {
      const sent = this.limit(read).finally(() => {
        if (!lines.get(key)?.next) lines.delete(key);
      });
      lines.set(key, { sent });
      return sent;
    };
    const line = lines.get(key);
    return line ? ((line.next ??= line.sent.then(send, send)) as Promise<T>) : send();
  }
}
