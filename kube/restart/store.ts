/** Writes to Rollkeeper's own resources. Each goes only over the version that was read. */
import { conditionsOf } from '../../model/restart/record/conditions.js';
import { recordManifest, type RestartRecord } from '../../model/restart/record/record.js';
import { historyManifest, type History } from '../../model/source/history.js';
import type { Api } from '../api.js';
import { hasCode, KubeError } from '../errors.js';
import { HISTORIES, RECORDS, type Resource } from '../resources.js';

/** Writes only a record that says something new. If it does not, `before` itself comes back. */
export async function saveRecord(api: Api, before: RestartRecord, after: RestartRecord): Promise<RestartRecord> {
  return contentOf(before) === contentOf(after) ? before : writeRecord(api, before, after);
}

export function writeRecord(api: Api, before: RestartRecord, after: RestartRecord): Promise<RestartRecord> {
  const record = { ...after, resourceVersion: before.resourceVersion };
  return save(api, RECORDS, record, recordManifest(record, conditionsOf(after, before, Date.now())));
}

export function saveHistory(api: Api, history: History): Promise<History> {
  return save(api, HISTORIES, history, historyManifest(history));
}

function contentOf(record: RestartRecord): string {
  const { status, ...rest } = RECORDS.parse(recordManifest({ ...record, resourceVersion: '' }));
  return JSON.stringify([rest, status && { ...status, updatedAt: undefined }]);
}

/** An outdated CRD would drop the fields that it lacks, and a pause with them. */
async function save<T>(api: Api, at: Resource<T>, object: RestartRecord | History, manifest: object): Promise<T> {
  try {
    return at.parse(await api.save(at, object, manifest, { strict: true }));
  } catch (error) {
    if (!hasCode(error, 400) || !error.message.includes('unknown field')) throw error;
    throw new KubeError(400, `the ${at.kind} CRD is older than this worker, and rollkeeper setup updates it`);
  }
}
