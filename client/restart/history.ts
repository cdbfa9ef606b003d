import type { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { metadataOf, RECORDS } from '../../kube/resources.js';

import { compareText } from '../../model/collections.js';
import { PlainError } from '../../model/errors.js';
import { nameOf } from '../../model/kube/object.js';
import { splitSource } from '../../model/kube/reference.js';
import { pastRollout } from '../../model/restart/record/past-rollouts.js';
import { isOpen, type PastRollout, type RestartRecord } from '../../model/restart/record/record.js';
import type { Phase } from '../../model/status/status.js';
import { targetOf, type Subject } from '../target.js';

export interface HistoryEntry extends Omit<PastRollout, 'endedAt'> {
  target: string;
  namespace: string;
  /** Absent while it runs. */
  endedAt?: string;
}

export interface HistoryFilter {
  /** In milliseconds since 1970. */
  since?: number;
  /** `Halted` also finds a rollout that was cancelled or paused while it was halted. */
  phase?: Phase;
}

/** Newest first. The namespace '' stands for all. */
export async function readHistory(
  api: Api,
  namespace: string,
  subject: Subject | undefined,
  { since = 0, phase }: HistoryFilter,
): Promise<HistoryEntry[]> {
  const target = subject && targetOf(subject);
  const entries = (await api.list(RECORDS, namespace))
    .flatMap(entriesOf)
    .filter((entry) => !target || entry.target === target || entry.sources?.includes(target));
  if (subject && entries.length === 0) await requireExisting(api, namespace, subject);
  return entries
    .filter((entry) => !phase || entry.phase === phase || (phase === 'Halted' && entry.halt))
    .filter(({ endedAt }) => endedAt === undefined || Date.parse(endedAt) >= since)
    .sort((a, b) => compareText(b.startedAt, a.startedAt));
}

/** A mistyped name must not read as a clean record. One who may not look is given the benefit of the doubt. */
async function requireExisting(api: Api, namespace: string, subject: Subject): Promise<void> {
  const { kind, name } = 'source' in subject ? splitSource(subject.source) : subject;
  const at = await ('source' in subject ? api.discovery.resolve(kind) : api.discovery.find(subject.apiVersion, kind));
  const found =
    at &&
    (await api
      .listAll(metadataOf(at), namespace, { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` })
      .catch(ignore(403)));
  if (!at || found?.items.length === 0)
    throw new PlainError(
      `There is no ${targetOf(subject)} in ${namespace ? `namespace ${namespace}` : 'any namespace'}.`,
    );
}

function entriesOf(record: RestartRecord): HistoryEntry[] {
  const { namespace, workload, status, history = [] } = record;
  const running = status && isOpen(record) ? [{ ...pastRollout(record, status, 0), endedAt: undefined }] : [];
  return [...history, ...running].reverse().map((rollout) => ({ target: nameOf(workload), namespace, ...rollout }));
}
