import { historyName } from '../../model/source/history.js';
import type { Tenant } from '../../model/change/tenants.js';
import type { Strings } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import type { Policy } from '../../model/policy/policy.js';
import { stageOf } from '../../model/policy/stages.js';
import type { ObservedSource, Staging } from '../../model/restart/observation.js';
import { hasEdit, stagedChangeManifest, type StagedChange } from '../../model/source/staged-change.js';
import { retryConflicts, type Api } from '../api.js';
import type { Cache } from '../cache.js';
import { HISTORIES, NAMESPACES, RECORDS, STAGED_CHANGES } from '../resources.js';
import type { Readers } from './readers.js';

/** Only a worker knows this, since a tenant may not read what tells of other namespaces. */
export async function readStaging(
  { reader, cache }: Readers,
  policy: Policy,
  labels: Strings | undefined,
  sources: readonly ObservedSource[],
): Promise<Staging | undefined> {
  const stage = cache && stageOf(policy.stages, labels);
  if (!stage) return undefined;
  const cached = await cache.list(STAGED_CHANGES, '');
  const changes = await Promise.all(
    cached
      .filter((change) => sources.some(({ history }) => hasEdit(history, change)))
      .map(({ name }) => reader.get(STAGED_CHANGES, '', name)),
  );
  return { stage, changes: changes.filter((change) => change !== undefined) };
}

/** The namespaces that are in a stage, and have a source of this name in use. */
export function tenantsOf(cache: Cache, { stages, excludeNamespaces }: Policy, source: SourceId): Tenant[] {
  const name = historyName(source);
  return cache
    .of(NAMESPACES)
    .list()
    .flatMap(({ name: namespace, labels, deleting }) => {
      const stage = stageOf(stages, labels);
      const history = cache.of(HISTORIES).get(namespace, name);
      const isTenant = stage && history && !deleting && !excludeNamespaces.includes(namespace);
      return isTenant ? { name: namespace, stage, history, records: cache.of(RECORDS).list(namespace) } : [];
    });
}

/** Writes what `edit` makes of the change as it is now, if that is news. Nothing comes back when the change is gone. */
export function amendStagedChange<T extends { change: StagedChange }>(
  api: Api,
  name: string,
  edit: (stored: StagedChange) => T,
): Promise<T | undefined> {
  return retryConflicts(async () => {
    const stored = await api.get(STAGED_CHANGES, '', name);
    if (!stored) return undefined;
    const result = edit(stored);
    if (!isStoredAlike(result.change, stored)) await saveStagedChange(api, result.change);
    return result;
  });
}

export function isStoredAlike(a: StagedChange, b: StagedChange): boolean {
  const contentOf = (change: StagedChange): string =>
    JSON.stringify(STAGED_CHANGES.parse(stagedChangeManifest(change)));
  return contentOf(a) === contentOf(b);
}

export async function saveStagedChange(api: Api, change: StagedChange): Promise<void> {
  await api.save(STAGED_CHANGES, change, stagedChangeManifest(change), { strict: true });
}
