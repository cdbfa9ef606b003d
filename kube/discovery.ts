import pMap from 'p-map';
import { z } from 'zod';
import { listOf } from '../model/kube/object.js';
import { ignore } from './errors.js';
import { groupPath, type Endpoint } from './resources.js';
import type { Transport } from './transport.js';

export interface Served extends Endpoint {
  /** Every lower-case spelling that kubectl would take for the kind. */
  names: string[];
}

const resourcesSchema = z.object({
  resources: listOf(
    z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean(), shortNames: listOf(z.string()) }),
  ),
});

const groupsSchema = z.object({
  groups: listOf(z.object({ preferredVersion: z.object({ groupVersion: z.string() }) })),
});

const versionsSchema = z.object({ versions: listOf(z.object({ groupVersion: z.string() })) });

/** Finds where a kind is served. Only hits are remembered, since a CRD may be installed at any time. */
export class Discovery {
  private readonly known = new Map<string, Served[]>();

  constructor(private readonly transport: Transport) {}

  async find(apiVersion: string, kind: string): Promise<Endpoint | undefined> {
    const among = (served: Served[] = []): Served | undefined => served.find((one) => one.kind === kind);
    return among(this.known.get(apiVersion)) ?? among(await this.load(apiVersion));
  }

  /** Where a kind is served now, under whichever version of its group. */
  async preferred(group: string, kind: string): Promise<Endpoint | undefined> {
    const reply = await this.transport
      .json({ method: 'GET', path: `/apis/${encodeURIComponent(group)}` })
      .catch(ignore(404));
    for (const { groupVersion } of versionsSchema.parse(reply ?? {}).versions) {
      const found = (await this.load(groupVersion)).find((one) => one.kind === kind);
      if (found) return found;
    }
    return undefined;
  }

  /** By kind, plural or short name in any case, optionally followed by `.group`. */
  async resolve(spelling: string): Promise<Endpoint | undefined> {
    const { groups } = groupsSchema.parse(await this.transport.json({ method: 'GET', path: '/apis' }));
    const versions = ['v1', ...groups.map(({ preferredVersion }) => preferredVersion.groupVersion)];
    // One broken aggregated API must not hide the kinds of all the others.
    const served = await pMap(versions, (version) => this.load(version).catch(ignore(503)), { concurrency: 8 });
    return served.flatMap((list) => list ?? []).find(({ names }) => names.includes(spelling.toLowerCase()));
  }

  /** Whether a kind has a subresource such as `status`. Never remembered, since a CRD can gain one. */
  async serves({ apiVersion, plural }: Endpoint, subresource: string): Promise<boolean> {
    const reply = await this.transport.json({ method: 'GET', path: groupPath(apiVersion) }).catch(ignore(404));
    return resourcesSchema.parse(reply ?? {}).resources.some(({ name }) => name === `${plural}/${subresource}`);
  }

  private async load(apiVersion: string): Promise<Served[]> {
    const reply = await this.transport.json({ method: 'GET', path: groupPath(apiVersion) }).catch(ignore(404));
    const suffix = `.${apiVersion.replace(/\/.*/, '')}`;
    const served = resourcesSchema
      .parse(reply ?? {})
      .resources.filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, shortNames }) => {
        const names = [name, kind.toLowerCase(), ...shortNames].flatMap((one) => [one, one + suffix]);
        return { apiVersion, kind, plural: name, namespaced, names };
      });
    this.known.set(apiVersion, served);
    return served;
  }
}
