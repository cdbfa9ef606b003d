import type { Api } from '../../kube/api.js';
import { RECORDS } from '../../kube/resources.js';
import { compareText } from '../../model/collections.js';
import { nameOf } from '../../model/kube/object.js';
import { pastRollout } from '../../model/restart/past-rollouts.js';
import { isOpen, type PastRollout, type RestartRecord } from '../../model/restart/record.js';
import type { Phase } from '../../model/status/status.js';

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

/** Newest first. The target is a workload or a source, and the namespace '' stands for all. */
export async function readHistory(
  api: Api,
  namespace: string,
  { target, since = 0, phase }: HistoryFilter & { target?: string },
): Promise<HistoryEntry[]> {
  const entries = (await api.list(RECORDS, namespace)).flatMap(entriesOf);
  return entries
    .filter((entry) => !target || entry.target === target || entry.sources?.includes(target))
    .filter((entry) => !phase || entry.phase === phase || (phase === 'Halted' && entry.halt))
    .filter(({ endedAt }) => endedAt === undefined || Date.parse(endedAt) >= since)
    .sort((a, b) => compareText(b.startedAt, a.startedAt));
}

function entriesOf(record: RestartRecord): HistoryEntry[] {
  const { namespace, workload, status, history = [] } = record;
  const running = status && isOpen(record) ? [{ ...pastRollout(record, status, 0), endedAt: undefined }] : [];
  return [...history, ...running].reverse().map((rollout) => ({ target: nameOf(workload), namespace, ...rollout }));
}
