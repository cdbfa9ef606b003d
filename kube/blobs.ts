import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { PlainError } from '../model/errors.js';
import { GROUP, type Strings } from '../model/kube/object.js';
import type { Api } from './api.js';
import { metadataOf, resource, SECRETS } from './resources.js';

/** Only Secrets of this type are ever read or deleted here, whatever name is asked for. */
const TYPE = `${GROUP}/staged`;
/** A Secret holds 1 MiB. */
const CHUNK = 900 * 1024;
const LARGEST = 160 * 2 ** 20;

const CHUNKS = resource(
  SECRETS,
  z.object({
    type: z.string(),
    data: z.object({ chunk: z.string().default(''), count: z.string().default('') }).prefault({}),
  }),
);

/** Text of any size, kept compressed in Secrets named `NAME.0`, `NAME.1` and so on. */
export class Blobs {
  constructor(
    private readonly api: Api,
    private readonly namespace: string,
  ) {}

  /** The first chunk is written last, so a blob that can be found is whole. */
  async store(name: string, text: string, labels: Strings): Promise<void> {
    const bytes = await promisify(gzip)(text);
    const count = Math.ceil(bytes.length / CHUNK);
    for (let index = count - 1; index >= 0; index--) {
      const chunk = bytes.subarray(index * CHUNK, (index + 1) * CHUNK).toString('base64');
      const data = { chunk, count: Buffer.from(`${count}`).toString('base64') };
      await this.api.create(SECRETS, this.namespace, {
        metadata: { name: `${name}.${index}`, labels },
        type: TYPE,
        immutable: true,
        data,
      });
    }
  }

  async load(name: string): Promise<string | undefined> {
    const parts: Buffer[] = [];
    for (let count = 1; parts.length < count;) {
      const secret = await this.api.get(CHUNKS, this.namespace, `${name}.${parts.length}`);
      if (secret?.type !== TYPE) return undefined;
      parts.push(Buffer.from(secret.data.chunk, 'base64'));
      count = Number(Buffer.from(secret.data.count, 'base64').toString());
    }
    const bytes = await promisify(gunzip)(Buffer.concat(parts), { maxOutputLength: LARGEST }).catch(() => {
      throw new PlainError(`the Secrets ${this.namespace}/${name}.* are damaged or too large`);
    });
    return bytes.toString();
  }

  /** Deletes the chunks with these labels that pass the test, first chunks first. */
  async remove(labels: Strings, test: (chunk: { name: string; createdAt: number }) => boolean): Promise<void> {
    const labelSelector = Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(',');
    const { items } = await this.api.listAll(metadataOf(SECRETS), this.namespace, {
      labelSelector,
      fieldSelector: `type=${TYPE}`,
    });
    for (const chunk of items.filter(({ name, creationTimestamp }) =>
      test({ name, createdAt: creationTimestamp ?? 0 }),
    ))
      await this.api.delete(SECRETS, chunk, { preconditions: { uid: chunk.uid } });
  }
}
