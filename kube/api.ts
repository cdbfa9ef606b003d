import pRetry from 'p-retry';
import { z } from 'zod';
import { formatSelector, type Selector } from '../model/kube/labels.js';
import { FIELD_MANAGER, GROUP, groupOf, type Named } from '../model/kube/object.js';
import { Discovery } from './discovery.js';
import { hasCode, ignore, KubeError } from './errors.js';
import { splitList } from './json-stream.js';
import { pathOf, PROVIDER_CLASSES, type Endpoint, type Resource } from './resources.js';
import { Transport, type TransportOptions } from './transport.js';

/** Reads objects, from the API server or from a cache of it. */
export interface Reader {
  get<T extends Named>(resource: Resource<T>, namespace: string, name: string): Promise<T | undefined>;
  /** The namespace '' stands for all of them. */
  list<T extends Named>(resource: Resource<T>, namespace: string, selector?: Selector): Promise<T[]>;
  readonly discovery: Discovery;
}

export interface WriteOptions {
  fieldManager?: string;
  /** Refuse unknown fields, where the server would drop them. */
  strict?: boolean;
}

export interface DeleteOptions {
  preconditions: { uid?: string; resourceVersion?: string };
  propagationPolicy?: 'Orphan' | 'Background' | 'Foreground';
}

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().default(''), continue: z.string().default('') }),
});

export function acceptFor({ metadataOnly }: Resource<unknown>, as: string): Record<string, string> {
  return metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
}

/** The verbs of the Kubernetes API. */
export class Api implements Reader {
  constructor(
    readonly transport: Transport,
    readonly discovery = new Discovery(transport),
  ) {}

  static open(options: TransportOptions): Api {
    return new Api(Transport.open(options));
  }

  with(defaults: Parameters<Transport['with']>[0]): Api {
    return new Api(this.transport.with(defaults), this.discovery);
  }

  async get<T>(resource: Resource<T>, namespace: string, name: string): Promise<T | undefined> {
    const headers = acceptFor(resource, 'PartialObjectMetadata');
    const path = pathOf(resource, namespace, name);
    const raw = await this.transport.json({ method: 'GET', path, headers }).catch(ignore(404));
    return raw === undefined ? undefined : resource.parse(raw);
  }

  async list<T>(resource: Resource<T>, namespace: string, selector: Selector = []): Promise<T[]> {
    return (await this.listAll(resource, namespace, { labelSelector: formatSelector(selector) })).items;
  }

  /** All pages of a list, or an error: a list cut short would read as deletions. */
  async listAll<T>(
    resource: Resource<T>,
    namespace: string,
    query: Record<string, string> = {},
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const items: T[] = [];
    const request = { path: pathOf(resource, namespace), headers: acceptFor(resource, 'PartialObjectMetadataList') };
    for (let next = ''; ;) {
      const { page, metadata } = await this.transport
        .send({ ...request, method: 'GET', query: { limit: '500', ...query, continue: next } }, async (chunks) => {
          const page: T[] = [];
          return { page, ...pageSchema.parse(await splitList(chunks, (item) => page.push(resource.parse(item)))) };
        })
        .catch((error: unknown) => {
          throw explainMissingCrd(resource, error);
        });
      for (const item of page) items.push(item);
      next = metadata.continue;
      if (!next) return { items, resourceVersion: metadata.resourceVersion };
    }
  }

  create(at: Endpoint, namespace: string, body: object, options: WriteOptions = {}): Promise<unknown> {
    return this.transport.json({ method: 'POST', path: pathOf(at, namespace), query: writeQuery(options), body });
  }

  /** Creates the object when it has no resourceVersion, else replaces exactly that version. A race answers 409. */
  save(
    at: Endpoint,
    { namespace, name, resourceVersion }: Named & { resourceVersion?: string },
    body: object,
    options: WriteOptions = {},
  ): Promise<unknown> {
    if (!resourceVersion) return this.create(at, namespace, body, options);
    return this.transport.json({ method: 'PUT', path: pathOf(at, namespace, name), query: writeQuery(options), body });
  }

  /** Server-side apply, taking over any field that another manager holds. */
  apply(at: Endpoint, { namespace, name }: Named, body: object, options: WriteOptions = {}): Promise<unknown> {
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    const query = { ...writeQuery(options), force: 'true' };
    return this.transport.json({ method: 'PATCH', path: pathOf(at, namespace, name), headers, query, body });
  }

  merge(at: Endpoint, { namespace, name }: Named, body: object, subresource = ''): Promise<unknown> {
    const headers = { 'content-type': 'application/merge-patch+json' };
    const path = pathOf(at, namespace, name) + (subresource && `/${subresource}`);
    return this.transport.json({ method: 'PATCH', path, headers, query: writeQuery({}), body });
  }

  /** A merge patch in which the lists of a built-in kind merge by their keys. */
  strategicMerge(at: Endpoint, { namespace, name }: Named, body: object): Promise<unknown> {
    const headers = { 'content-type': 'application/strategic-merge-patch+json' };
    return this.transport.json({
      method: 'PATCH',
      path: pathOf(at, namespace, name),
      headers,
      query: writeQuery({}),
      body,
    });
  }

  /** False when the object that the preconditions describe is not there. */
  async delete(at: Endpoint, { namespace, name }: Named, options: DeleteOptions): Promise<boolean> {
    const request = { method: 'DELETE', path: pathOf(at, namespace, name), body: options } as const;
    return (await this.transport.json(request).catch(ignore(404, 409))) !== undefined;
  }
}

function writeQuery({ fieldManager = FIELD_MANAGER, strict }: WriteOptions): Record<string, string | undefined> {
  return { fieldManager, fieldValidation: strict ? 'Strict' : undefined };
}

function explainMissingCrd({ apiVersion, kind }: Endpoint, error: unknown): unknown {
  if (!hasCode(error, 404)) return error;
  if (apiVersion === PROVIDER_CLASSES.apiVersion)
    return new KubeError(
      404,
      `The cluster has no ${kind} CRD. Install the Secrets Store CSI driver, or drop --watch-csi-secrets.`,
    );
  if (groupOf(apiVersion) !== GROUP) return error;
  return new KubeError(404, `The ${kind} CRD is not installed in this cluster. Install it with: rollkeeper setup`);
}

/** Runs a read-change-write again when another writer came between the read and the write. */
export function retryConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, { retries: 8, minTimeout: 0, shouldRetry: ({ error }) => hasCode(error, 409) });
}
