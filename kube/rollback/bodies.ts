/** The reads and writes that handle values. The worker and the CLI share them, each with its own rights. */
import { PlainError } from '../../model/errors.js';
import { splitSource, type SourceId } from '../../model/kube/reference.js';
import { releasingPatch, restoringPatch } from '../../model/rollback/restore.js';
import { bodySchema, type Body, type Values } from '../../model/rollback/snapshot.js';
import { versionBesideReport } from '../../model/source/health-report.js';
import { UNDO_MANAGER } from '../../model/source/revisions.js';
import { retryConflicts, type Api } from '../api.js';
import { ignore, KubeError } from '../errors.js';
import { CONFIG_MAPS, pathOf, resource, SECRETS, type Resource } from '../resources.js';

const BODIES = { configmap: resource(CONFIG_MAPS, bodySchema), secret: resource(SECRETS, bodySchema) };

/** Where a source and its snapshots live. */
export function bodiesOf(source: SourceId): Resource<Body> {
  const { kind } = splitSource(source);
  if (kind === 'secretproviderclass') throw new PlainError(`${source} holds no values, and so has no revisions.`);
  return BODIES[kind];
}

/** Puts these keys back as the snapshot has them. It fails with a conflict if the source is no longer `live`. */
export async function restore(
  api: Api,
  source: SourceId,
  { live, snapshot, keys, mark }: { live: Body; snapshot: Values; keys: readonly string[]; mark: string },
  dryRun = false,
): Promise<void> {
  const restored = await patch(api, source, live, restoringPatch(live, snapshot, keys, mark), dryRun);
  if (!dryRun) await releaseKeys(api, source, live, restored);
}

/** The values are restored whatever comes of this. After the next writer has been there, the keys are that one's. */
export async function releaseKeys(api: Api, source: SourceId, before: Body, after: Body): Promise<void> {
  const { namespace, name } = after.metadata;
  await retryConflicts(async () => {
    const live = await api.get(bodiesOf(source), namespace, name);
    if (!live || versionBesideReport(live.metadata) !== versionBesideReport(after.metadata)) return;
    const body = releasingPatch(before, live);
    if (body) await patch(api, source, live, body);
  }).catch(ignore(400, 403, 404, 409, 422));
}

async function patch(api: Api, source: SourceId, { metadata }: Body, body: object, dryRun = false): Promise<Body> {
  const at = bodiesOf(source);
  const request = {
    method: 'PATCH',
    path: pathOf(at, metadata.namespace, metadata.name),
    headers: { 'content-type': 'application/merge-patch+json' },
    query: { fieldManager: UNDO_MANAGER, ...(dryRun && { dryRun: 'All' }) },
    body,
  } as const;
  return at.parse(await api.transport.json(request).catch(withoutValues));
}

/** For `catch` on a write of values, which a refusal may quote. Only the wording of RBAC and of quotas is kept. */
export function withoutValues(error: unknown): never {
  if (!(error instanceof KubeError) || error.code === 0) throw error;
  const [harmless] = /User "[^"]*" cannot \w+ resource "\w+"|exceeded quota: [\w.-]+/.exec(error.message) ?? [];
  const [denial] = /^admission webhook "[^"]*" denied the request/.exec(error.message) ?? [];
  const cause = denial ?? harmless ?? `the API server answered ${error.code} ${error.reason}`.trim();
  throw new KubeError(error.code, cause, error.reason);
}
