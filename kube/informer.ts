import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { backoff } from '../model/backoff.js';
import { SECOND } from '../model/duration.js';
import type { Named } from '../model/kube/object.js';
import { acceptFor, type Api } from './api.js';
import { hasCode, KubeError } from './errors.js';
import { splitLines } from './json-stream.js';
import { pathOf, type Resource } from './resources.js';

/** `before` is absent for a new object, and `after` for a deleted one. */
export type Listener<T> = (object: T, change: { before?: T; after?: T }) => void;

export interface WatchOptions {
  /** The server is asked to end each watch after this long. One that outlives it is dead. */
  timeout: number;
  onError(resource: Resource<unknown>, error: unknown): void;
}

const eventSchema = z.object({
  type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']),
  object: z.unknown(),
});
const versionSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

const RETRY = { first: 100, longest: 5 * SECOND };

/** Keeps summaries of the objects of one kind, by listing them and then watching. */
export class Informer<T extends Named> {
  private readonly objects = new Map<string, Map<string, T>>();
  private readonly listeners = new Set<Listener<T>>();
  private readonly versions = new Map<string, string>();
  private readonly failing = new Map<string, 'silent' | 'broken'>();

  /** `scopes` are the namespaces to watch, or [''] for the whole cluster. */
  constructor(
    private readonly api: Api,
    readonly resource: Resource<T>,
    private readonly scopes: string[],
    private readonly options: WatchOptions,
  ) {}

  get healthy(): boolean {
    return this.versions.size === this.scopes.length && this.failing.size === 0;
  }

  get(namespace: string, name: string): T | undefined {
    return this.objects.get(namespace)?.get(name);
  }

  list(namespace = ''): T[] {
    if (namespace) return [...(this.objects.get(namespace)?.values() ?? [])];
    return [...this.objects.values()].flatMap((group) => [...group.values()]);
  }

  /** Returns the function that ends the subscription. */
  subscribe(listener: Listener<T>): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Subscribes, and first tells of every object that is already known as if it were new. */
  observe(listener: Listener<T>): void {
    for (const object of this.list()) listener(object, { after: object });
    this.subscribe(listener);
  }

  /** Fills the cache, or throws. It is then kept current until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    for (const scope of this.scopes) await this.relist(scope, signal);
    for (const scope of this.scopes) void this.follow(scope, signal);
  }

  private async follow(scope: string, signal: AbortSignal): Promise<void> {
    for (let retries = 0; !signal.aborted;) {
      const began = Date.now();
      try {
        if (!this.versions.has(scope)) await this.relist(scope, signal);
        await this.watch(scope, signal);
      } catch (error) {
        if (signal.reason) return;
        // 410 says that the server has forgotten our version; 504, that it has not reached it.
        if (hasCode(error, 410, 504)) this.versions.delete(scope);
        if (!hasCode(error, 410))
          this.failing.set(scope, hasCode(error, 0) && error.reason === 'Timeout' ? 'silent' : 'broken');
        this.options.onError(this.resource, error);
      }
      const lasted = Date.now() - began >= SECOND && !this.failing.has(scope);
      if (lasted) retries = 0;
      else await sleep(backoff(retries++, RETRY) * (0.5 + Math.random() / 2), undefined, { ref: false });
    }
  }

  private async relist(scope: string, signal: AbortSignal): Promise<void> {
    const lenient = { ...this.resource, parse: (raw: unknown) => this.parse(raw) };
    const { items, resourceVersion } = await this.api.with({ signal }).listAll(lenient, scope);
    const present = new Set(items);
    for (const item of items) if (item) this.store(item, item);
    for (const known of this.list(scope)) if (!present.has(known)) this.store(known, undefined);
    this.versions.set(scope, resourceVersion);
  }

  private watch(scope: string, signal: AbortSignal): Promise<void> {
    const seconds = Math.ceil(this.options.timeout / SECOND);
    const request = {
      method: 'GET',
      path: pathOf(this.resource, scope),
      query: {
        watch: '1',
        allowWatchBookmarks: 'true',
        timeoutSeconds: `${seconds}`,
        resourceVersion: this.versions.get(scope),
      },
      headers: acceptFor(this.resource, 'PartialObjectMetadata'),
      timeout: (seconds + 3) * SECOND,
      signal,
    } as const;
    return this.api.transport.send(request, async (chunks) => {
      // A proxy can answer and then pass nothing on, so a watch that was silent is well again only once data flows.
      if (this.failing.get(scope) !== 'silent') this.failing.delete(scope);
      await splitLines(chunks, (line) => {
        const { type, object } = eventSchema.parse(line);
        if (type === 'ERROR') throw KubeError.from(500, object);
        this.failing.delete(scope);
        const item = type === 'BOOKMARK' ? undefined : this.parse(object);
        if (item) this.store(item, type === 'DELETED' ? undefined : item);
        this.versions.set(scope, versionSchema.parse(object).metadata.resourceVersion);
      });
      this.failing.delete(scope);
    });
  }

  /** One malformed custom resource must not blind us to all the others. */
  private parse(raw: unknown): T | undefined {
    try {
      return this.resource.parse(raw);
    } catch (error) {
      this.options.onError(this.resource, error);
      return undefined;
    }
  }

  private store(object: T, after: T | undefined): void {
    const group = this.objects.get(object.namespace) ?? new Map<string, T>();
    const before = group.get(object.name);
    if (after) group.set(object.name, after);
    else group.delete(object.name);
    if (group.size > 0) this.objects.set(object.namespace, group);
    else this.objects.delete(object.namespace);
    for (const listener of this.listeners) listener(object, { before, after });
  }
}
