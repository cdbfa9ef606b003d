import { z } from 'zod';
import { retryConflicts, type Api } from '../../kube/api.js';
import type { StageRef } from '../../kube/apply/stage.js';
import { CONFIG_MAPS, resource } from '../../kube/resources.js';
import { identityOf, type Identity } from '../../model/apply/result.js';
import { PlainError } from '../../model/errors.js';
import { GROUP, metadataSchema } from '../../model/kube/object.js';

const LABEL = `${GROUP}/inventory`;

/** One object to a line: `apiVersion kind namespace/name`, with no namespace before the slash if it has none. */
function parseInventory(text: string): Identity[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const [, apiVersion, kind, namespace = '', name] = /^(\S+) (\S+) ([^/]*)\/(.+)$/.exec(line) ?? [];
      if (!apiVersion || !kind || !name)
        throw new PlainError(`an inventory has the unreadable line ${JSON.stringify(line)}`);
      return { apiVersion, kind, namespace, name };
    });
}

const INVENTORIES = resource(
  CONFIG_MAPS,
  z
    .object({ metadata: metadataSchema, data: z.object({ objects: z.string().default('') }).prefault({}) })
    .transform(({ metadata, data }) => ({ ...metadata, entries: parseInventory(data.objects) })),
);

/** Every object that a set may have made and that is not known to be gone, in a ConfigMap beside its stage. */
export class Inventory {
  readonly identity: Identity;

  constructor(
    private readonly api: Api,
    private readonly ref: StageRef,
  ) {
    this.identity = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      namespace: ref.namespace,
      name: `rollkeeper-set-${ref.set}`,
    };
  }

  async read(): Promise<Identity[]> {
    return (await this.api.get(INVENTORIES, this.ref.namespace, this.identity.name))?.entries ?? [];
  }

  /** The objects of the other sets that are kept in a namespace. */
  async others(namespace = this.ref.namespace): Promise<Identity[]> {
    const all = await this.api.list(INVENTORIES, namespace, [{ key: LABEL, operator: 'Exists', values: [] }]);
    return all
      .filter((one) => one.namespace !== this.ref.namespace || one.name !== this.identity.name)
      .flatMap(({ entries }) => entries);
  }

  update(added: readonly Identity[], gone: readonly Identity[] = []): Promise<void> {
    return retryConflicts(async () => {
      const { namespace, name } = this.identity;
      const stored = await this.api.get(INVENTORIES, namespace, name);
      const entries = new Map([...(stored?.entries ?? []), ...added].map((one) => [identityOf(one), one]));
      for (const one of gone) entries.delete(identityOf(one));
      const objects = format(entries.values());
      if (objects === format(stored?.entries ?? [])) return;
      const metadata = { namespace, name, resourceVersion: stored?.resourceVersion, labels: { [LABEL]: this.ref.set } };
      await this.api.save(CONFIG_MAPS, metadata, { metadata, data: { objects } });
    });
  }

  async remove(): Promise<void> {
    await this.api.delete(CONFIG_MAPS, this.identity, { preconditions: {} });
  }
}

function format(entries: Iterable<Identity>): string {
  return [...entries]
    .map(({ apiVersion, kind, namespace, name }) => `${apiVersion} ${kind} ${namespace}/${name}\n`)
    .sort()
    .join('');
}
