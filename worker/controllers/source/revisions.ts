/** The steps that the recorder and the keeper of snapshots take on a source's revision log. */
import { once } from 'es-toolkit';
import type { Reader } from '../../../kube/api.js';
import { withListed } from '../../../kube/listed-reader.js';
import { HISTORIES, PODS, RECORDS } from '../../../kube/resources.js';
import { consumersAmong, distinctWorkloads } from '../../../kube/restart/consumers.js';
import { archiveOf, servedDigest } from '../../../kube/rollback/archive.js';
import { readFailures, readStates } from '../../../kube/rollback/failures.js';
import { nameOf } from '../../../model/kube/object.js';
import { isReplaceable, type Pod } from '../../../model/kube/pod.js';
import { isSourceId } from '../../../model/kube/reference.js';
import { isOpen, workloadOf, type RestartRecord } from '../../../model/restart/record/record.js';
import type { RolloutState } from '../../../model/restart/step.js';
import { openCase, withAcquittal } from '../../../model/rollback/acquittal.js';
import {
  hasRunWell,
  isRollingOut,
  podsDownBefore,
  unprovenBaseline,
  withProvenBaseline,
} from '../../../model/rollback/health.js';
import { judgeChange, withJudgement } from '../../../model/rollback/judgement.js';
import { digestOfContent, sealedLog, withLog } from '../../../model/rollback/seal.js';
import { historyName, lastEditOf, type History } from '../../../model/source/history.js';
import {
  currentOf,
  firstRevision,
  withEdit,
  withKnownBad,
  withVerdict,
  type RevisionLog,
} from '../../../model/source/revisions.js';
import { changedKeys, sameContent, type Source } from '../../../model/source/source.js';
import type { ControllerContext } from '../context.js';
import type { Usage } from './usage.js';

export class Revisions {
  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
  ) {}

  /** What a source holds when rollback is switched on has to prove itself like any edit. */
  begin(history: History, source: Source): RevisionLog {
    const digest = servedDigest(this.context, history, source);
    const at = lastEditOf(history) || (source.writtenAt ?? Date.now());
    return firstRevision({ digest, at, writer: history.writer, keys: [] });
  }

  /** In the same write as the change, so that no pod is taken for content that is known to be bad. */
  async append(before: History, after: History, source: Source | undefined, pods: Pod[]): Promise<History> {
    const { api, cache, digester } = this.context;
    const log = sealedLog(digester, before);
    if (!log || !source || sameContent(before.content, after.content)) return after;
    // This is the last chance to find the outgoing revision good, and the cache may have yet to show its rollout's end.
    const { namespace } = before;
    const records = await api.list(RECORDS, namespace);
    const reader = withListed(withListed(cache, PODS, namespace, pods), RECORDS, namespace, records);
    const consumers = await this.consumers(before, pods, reader);
    const heard = withAcquittal(before, log, await this.accuser(log, records, reader, before));
    const settled =
      before.content && !isBeingRolledOut(before, records, log) ? settle(before, heard, consumers) : heard;
    const at = lastEditOf(after) || Date.now();
    const keys = changedKeys(before.content ?? new Map(), after.content ?? new Map());
    const edit = { digest: digestOfContent(digester, after, source.content), at, writer: after.writer, keys };
    return withLog(digester, after, withEdit(settled, edit, podsDownBefore(before, log, consumers, at)));
  }

  /** Judges the current revision from the cache. */
  async judge(history: History, stored: RevisionLog): Promise<RevisionLog> {
    const { context } = this;
    const { cache } = context;
    const { namespace, source } = history;
    const records = cache.of(RECORDS).list(namespace);
    const heard = withAcquittal(history, stored, await this.accuser(stored, records, cache, history));
    if (currentOf(heard).verdict === 'Good') return heard;
    const consumers = once(() => this.consumers(history, this.usage.candidates(namespace, source), cache));
    const marked = withKnownBad(heard, (other) => this.currentDigest(namespace, other));
    const log = unprovenBaseline(marked) ? withProvenBaseline(history, marked, await consumers()) : marked;
    const failures = await readFailures(context, cache, namespace);
    const judged = withJudgement(history, log, judgeChange(history, failures, archiveOf(context)));
    return isBeingRolledOut(history, records, log) ? judged : settle(history, judged, await consumers());
  }

  /** The workload whose failure a revision was blamed for, while its rollout goes on. */
  private async accuser(
    log: RevisionLog,
    records: RestartRecord[],
    reader: Reader,
    history: History,
  ): Promise<RolloutState | undefined> {
    const { workload } = openCase(log)?.failure ?? {};
    const record =
      workload === undefined ? undefined : records.find((one) => isOpen(one) && nameOf(one.workload) === workload);
    return record && (await readStates(this.context, reader, [workloadOf(record)], history))[0];
  }

  private currentDigest(namespace: string, source: string): string | undefined {
    const log = isSourceId(source) && this.context.cache.of(HISTORIES).get(namespace, historyName(source))?.revisionLog;
    return log ? currentOf(log).digest : undefined;
  }

  private async consumers(history: History, pods: Pod[], reader: Reader): Promise<RolloutState[]> {
    const consumers = await consumersAmong(this.context.cache, pods.filter(isReplaceable), history.source);
    const workloads = [
      ...consumers.map(({ workload }) => workload),
      ...this.usage.templates(history.namespace, history.source),
    ];
    return readStates(this.context, reader, distinctWorkloads(workloads), history);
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
