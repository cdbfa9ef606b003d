/**
 * The register of the refreshes under way, in a ConfigMap. A refresh enters itself before it adds a hook or closes a
 * node, so that the leader can take those back if its workflow is terminated or lost.
 */
import { z } from 'zod';
import { fingerprint } from '../../model/fingerprint.js';
import { parsedBy } from '../../model/kube/object.js';
import { scopeOf, type GroupTask, type PlannedGroup } from '../../model/refresh/plan.js';
import type { State } from '../../model/status/status.js';
import { hasCode } from '../errors.js';
import { CONFIG_MAPS, resource } from '../resources.js';
import type { ClusterContext } from '../restart/context.js';

export const REGISTER = 'rollkeeper-refreshes';

const entrySchema = z.object({
  holder: z.object({ id: z.string(), run: z.string() }),
  account: z.object({
    region: z.string().optional(),
    credentialSecret: z.object({ namespace: z.string(), name: z.string() }).optional(),
  }),
  group: z.object({
    name: z.string(),
    provider: z.enum(['nodegroup', 'nodepool']).optional(),
    partOf: z.string().optional(),
    drainHook: z.string().optional(),
  }),
  drainTimeout: z.number(),
  /** That of the instance refresh, once it is known. */
  id: z.string().optional(),
});
export type Entry = z.output<typeof entrySchema>;

/** One that cannot be read counts as none, and so is written anew. */
const storedEntrySchema = parsedBy((text) => entrySchema.parse(JSON.parse(text)))
  .optional()
  .catch(undefined);
const ENTRIES = resource(CONFIG_MAPS, z.object({ data: z.record(z.string(), storedEntrySchema).default({}) }));

type Context = Pick<ClusterContext, 'api' | 'systemNamespace'>;
type Subject = Pick<PlannedGroup, 'provider' | 'partOf' | 'name'>;

export async function readEntries({ api, systemNamespace }: Context): Promise<Entry[]> {
  const { data = {} } = (await api.get(ENTRIES, systemNamespace, REGISTER)) ?? {};
  return Object.values(data).filter((entry) => entry !== undefined);
}

export async function readEntry(context: Context, group: Subject): Promise<Entry | undefined> {
  return (await readEntries(context)).find((entry) => scopeOf(entry.group) === scopeOf(group));
}

/** Another request is not done with these nodes, although its provider may be. */
export async function whyEngaged(context: Context, { group, holder }: GroupTask): Promise<State | undefined> {
  const entry = holder && (await readEntry(context, group));
  if (!entry || entry.holder.run === holder.run) return undefined;
  return { reason: 'OtherRefresh', message: `The request ${entry.holder.id} is not done with ${entry.group.name}.` };
}

export async function enter(context: Context, task: GroupTask, id?: string): Promise<void> {
  if (task.holder) await write(context, task.group, JSON.stringify(entrySchema.parse({ ...task, id })));
}

/** A late attempt must not strike out the next request. */
export async function leave(context: Context, { group, holder }: Pick<Entry, 'group'> & Partial<Entry>): Promise<void> {
  if (holder && (await readEntry(context, group))?.holder.run === holder.run) await write(context, group, null);
}

async function write({ api, systemNamespace: namespace }: Context, group: Subject, text: string | null): Promise<void> {
  const data = { [fingerprint(scopeOf(group))]: text };
  await api.merge(CONFIG_MAPS, { namespace, name: REGISTER }, { data }).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
    return text && api.create(CONFIG_MAPS, namespace, { metadata: { name: REGISTER }, data });
  });
}
