/** The steps that the history and snapshots controllers take on a source's revision log. */
import type { Reader } from '../../kube/api.js';
import { withListed } from '../../kube/listed-reader.js';
import { PODS, RECORDS } from '../../kube/resources.js';
import { consumersAmong, distinctWorkloads } from '../../kube/restart/consumers.js';
import { archiveOf } from '../../kube/rollback/archive.js';
import { readFailures, readStates } from '../../kube/rollback/failures.js';
import { lastEditOf, type History } from '../../model/config/history.js';
import { changedKeys, type Source } from '../../model/config/source.js';
import { nameOf } from '../../model/kube/object.js';
import { isReplaceable, type Pod } from '../../model/kube/pod.js';
import type { RestartRecord } from '../../model/restart/record.js';
import type { RolloutState } from '../../model/restart/step.js';
import { hasRunWell, isRollingOut, podsDownBefore } from '../../model/rollback/health.js';
import { judgeChange, withJudgement } from '../../model/rollback/judgement.js';
import { currentOf, firstRevision, withEdit, withVerdict, type RevisionLog } from '../../model/rollback/revisions.js';
import { digestOfContent, sealedLog, withLog } from '../../model/rollback/seal.js';
import type { ControllerContext } from './context.js';
import type { Usage } from './usage.js';

export class Revisions {
  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
  ) {}

  /** What a source holds when rollback is switched on is its baseline, unless that is still being rolled out. */
  begin(history: History, source: Source): RevisionLog {
    const digest = digestOfContent(this.context.digester, history, source.content);
    const at = lastEditOf(history) || (source.writtenAt ?? Date.now());
    const isSettled = history.pins.length === 0 && !isBeingRolledOut(history, this.cachedRecords(history));
    return firstRevision({ digest, at, writer: history.writer, keys: [] }, isSettled ? 'Good' : 'Pending');
  }

  /** In the same write as the change, so that no pod is taken for content that is known to be bad. */
  async append(before: History, after: History, source: Source | undefined, pods: Pod[]): Promise<History> {
    const { api, cache, digester } = this.context;
    const log = sealedLog(digester, before);
    if (!log || !source) return after;
    // This is the last chance to find the outgoing revision good, and the cache may have yet to show its rollout's end.
    const { namespace } = before;
    const records = await api.list(RECORDS, namespace);
    const reader = withListed(withListed(cache, PODS, namespace, pods), RECORDS, namespace, records);
    const consumers = await this.consumers(before, pods, reader);
    const settled = before.content && !isBeingRolledOut(before, records, log) ? settle(before, log, consumers) : log;
    const at = lastEditOf(after) || Date.now();
    const keys = changedKeys(before.content ?? new Map(), after.content ?? new Map());
    const edit = { digest: digestOfContent(digester, after, source.content), at, writer: after.writer, keys };
    return withLog(digester, after, withEdit(settled, edit, podsDownBefore(before, log, consumers, at)));
  }

  /** Judges the current revision from the cache. */
  async judge(history: History, log: RevisionLog): Promise<RevisionLog> {
    const { context } = this;
    if (currentOf(log).verdict === 'Good') return log;
    const failures = await readFailures(context, context.cache, history.namespace);
    const judged = withJudgement(log, judgeChange(history, failures, archiveOf(context)));
    if (isBeingRolledOut(history, this.cachedRecords(history), log)) return judged;
    const pods = this.usage.candidates(history.namespace, history.source);
    return settle(history, judged, await this.consumers(history, pods, context.cache));
  }

  private cachedRecords({ namespace }: History): RestartRecord[] {
    return this.context.cache.of(RECORDS).list(namespace);
  }

  private async consumers(history: History, pods: Pod[], reader: Reader): Promise<RolloutState[]> {
    const consumers = await consumersAmong(this.context.cache, pods.filter(isReplaceable), history.source);
    return readStates(this.context, reader, distinctWorkloads(consumers.map(({ workload }) => workload)), history);
  }
}

function settle(history: History, log: RevisionLog, consumers: RolloutState[]): RevisionLog {
  const { number, verdict } = currentOf(log);
  return verdict !== 'Good' && hasRunWell(history, log, consumers) ? withVerdict(log, number, 'Good') : log;
}

/** The records also tell of a workload that has no pod just now. Those that were sick are left to `hasRunWell`. */
function isBeingRolledOut({ source }: History, records: RestartRecord[], log?: RevisionLog): boolean {
  const sick = new Set(log?.downBefore.map(({ workload }) => workload));
  return records.some((record) => isRollingOut({ record }, source) && !sick.has(nameOf(record.workload)));
}
