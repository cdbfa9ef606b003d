import type { Api, DeleteOptions } from '../../kube/api.js';
import { ignore, KubeError } from '../../kube/errors.js';
import { CRDS, pathOf, type Endpoint } from '../../kube/resources.js';
import { FIELD_MANAGER as fieldManager } from '../../model/apply/ownership.js';
import { refusedFields, wordsOf } from '../../model/apply/refusal.js';
import { resultOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { groupOf } from '../../model/kube/object.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import type { Fields } from '../../model/manifest/objects.js';

/** Server-side apply answers 500 to a manifest that does not fit the schema, or has a bad quantity or bad base64. */
const MALFORMED = /^failed to (create typed patch object|convert (new|merged) object)/;

/** One object in the cluster, handled as raw JSON. The server's refusal is a value; trouble that may pass is thrown. */
export class ClusterObject implements Identity {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;

  constructor(
    private readonly api: Api,
    private readonly at: Endpoint,
    { namespace, name }: Pick<Identity, 'namespace' | 'name'>,
  ) {
    this.apiVersion = at.apiVersion;
    this.kind = at.kind;
    this.namespace = at.namespaced ? namespace : '';
    this.name = name;
  }

  static async find(api: Api, identity: Identity): Promise<ClusterObject | undefined> {
    const at = await api.discovery.find(identity.apiVersion, identity.kind);
    return at && new ClusterObject(api, at, identity);
  }

  async get(): Promise<Fields | undefined> {
    const text = await this.api.transport.text({ method: 'GET', path: this.path }).catch(ignore(404));
    return text === undefined ? undefined : parseExactly(text);
  }

  /** Its CRD, if it has one that we may read. */
  definition(): Promise<Fields | undefined> {
    const name = `${this.at.plural}.${groupOf(this.apiVersion)}`;
    return new ClusterObject(this.api, CRDS, { namespace: '', name }).get().catch(ignore(403));
  }

  serves(subresource: 'scale' | 'status'): Promise<boolean> {
    return this.api.discovery.serves(this.at, subresource);
  }

  /** Puts `next` in the place of exactly this version of the object. A PUT would need a right that kubectl does not. */
  patch(live: Fields, next: Fields, dryRun = false): Promise<Fields | KubeError> {
    const operations = Object.keys({ ...live, ...next }).map((key): Fields => {
      const [path, value] = [`/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, next[key]];
      return value === undefined ? { op: 'remove', path } : { op: 'add', path, value };
    });
    const headers = { 'content-type': 'application/json-patch+json' };
    const query = { fieldManager, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
    const body = Buffer.from(goJson(operations));
    return answer(this.api.transport.text({ method: 'PATCH', path: this.path, headers, query, body }), goJson(next));
  }

  apply(json: string, dryRun = false): Promise<Fields | KubeError> {
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    const query = { fieldManager, force: 'true', fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
    return answer(
      this.api.transport.text({ method: 'PATCH', path: this.path, headers, query, body: Buffer.from(json) }),
      json,
    );
  }

  create(json: string, dryRun = false, namespace = this.namespace): Promise<Fields | KubeError> {
    const query = { fieldManager, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
    return answer(
      this.api.transport.text({ method: 'POST', path: pathOf(this.at, namespace), query, body: Buffer.from(json) }),
      json,
    );
  }

  /** Nothing comes back when the object of the preconditions is gone, or going. */
  async delete(options: DeleteOptions, dryRun = false): Promise<KubeError | undefined> {
    const body = { propagationPolicy: 'Background', ...options, dryRun: dryRun ? ['All'] : undefined };
    const reply = await answer(this.api.transport.text({ method: 'DELETE', path: this.path, body }));
    return reply instanceof KubeError && reply.code !== 404 && reply.code !== 409 ? reply : undefined;
  }

  /** `objects` are those whose values must not be quoted. */
  failure(refusal: KubeError, objects: (Fields | undefined)[], before = '', after = ''): ObjectResult {
    const message = [before, wordsOf(refusal, ...objects), after].filter(Boolean).join(' ');
    return resultOf(this, { result: 'failed', fields: refusedFields(refusal), message });
  }

  private get path(): string {
    return pathOf(this.at, this.namespace, this.name);
  }
}

/** A webhook's failure can quote what was `sent`. */
async function answer(reply: Promise<string>, sent = '{}'): Promise<Fields | KubeError> {
  try {
    return parseExactly(await reply);
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    if (!error.isTransient || MALFORMED.test(error.message)) return error;
    throw new KubeError(error.code, wordsOf(error, parseExactly(sent)).replace(/\.$/, ''), error.reason);
  }
}
