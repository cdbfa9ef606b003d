/** The steps that the history and snapshots controllers take on a source's revision log. */
import { RECORDS } from '../../kube/resources.js';
import { consumersAmong, distinctWorkloads } from '../../kube/restart/consumers.js';
import { archiveOf } from '../../kube/rollback/archive.js';
import { readFailures, readStates } from '../../kube/rollback/failures.js';
import { lastEditOf, type History } from '../../model/config/history.js';
import { changedKeys, type Source } from '../../model/config/source.js';
import { nameOf } from '../../model/kube/object.js';
import { isReplaceable } from '../../model/kube/pod.js';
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
    const isSettled = history.pins.length === 0 && !this.isBeingRolledOut(history);
    return firstRevision({ digest, at, writer: history.writer, keys: [] }, isSettled ? 'Good' : 'Pending');
  }

  /** In the same write as the change, so that no pod is taken for content that is known to be bad. */
  async append(before: History, after: History, source: Source | undefined): Promise<History> {
    const { digester } = this.context;
    const log = sealedLog(digester, before);
    if (!log || !source) return after;
    const consumers = await this.consumers(before);
    // This is the last chance to find the outgoing revision good.
    const settled = before.content ? this.settle(before, log, consumers) : log;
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
    return this.isBeingRolledOut(history, log) ? judged : this.settle(history, judged, await this.consumers(history));
  }

  private settle(history: History, log: RevisionLog, consumers: RolloutState[]): RevisionLog {
    const { number, verdict } = currentOf(log);
    const isGood = verdict !== 'Good' && !this.isBeingRolledOut(history, log) && hasRunWell(history, log, consumers);
    return isGood ? withVerdict(log, number, 'Good') : log;
  }

  /** The records also tell of a workload that has no pod just now. Those that were sick are left to `hasRunWell`. */
  private isBeingRolledOut({ namespace, source }: History, log?: RevisionLog): boolean {
    const sick = new Set(log?.downBefore.map(({ workload }) => workload));
    return this.context.cache
      .of(RECORDS)
      .list(namespace)
      .some((record) => isRollingOut({ record }, source) && !sick.has(nameOf(record.workload)));
  }

  private async consumers(history: History): Promise<RolloutState[]> {
    const { cache } = this.context;
    const pods = this.usage.candidates(history.namespace, history.source).filter(isReplaceable);
    const owners = (await consumersAmong(cache, pods, history.source)).map(({ workload }) => workload);
    return readStates(this.context, cache, distinctWorkloads(owners), history);
  }
}
