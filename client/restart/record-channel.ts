import { sumBy } from 'es-toolkit';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { retryConflicts, type Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { HISTORIES, RECORDS } from '../../kube/resources.js';
import { readWorkload } from '../../kube/restart/owners.js';
import { findUnbegun } from '../../kube/restart/unbegun.js';
import { mayBeUndone, membersOfChange, sourcesOfRecord, statusOfChange } from '../../model/change/summary.js';
import { groupBy, sortedUnique } from '../../model/collections.js';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { podCount, withPodsSummed } from '../../model/inspect/overview.js';
import { isSourceId, splitSource } from '../../model/kube/reference.js';
import {
  blankRecord,
  isOpen,
  isUnstarted,
  recordManifest,
  recordName,
  workloadOf,
  type RestartRecord,
} from '../../model/restart/record/record.js';
import { statusOfRecord } from '../../model/restart/record/summary.js';
import { coverageOf, historyName, pinnedCount, type History } from '../../model/source/history.js';
import type { ControlRequest, Coverage, RestartRequest } from '../../model/status/control.js';
import { isOver, type State } from '../../model/status/status.js';
import { workloadKey, type WorkloadRef } from '../../model/workload/workload.js';
import { CHANGE, RESTART, workflowId } from '../../workflows/contract.js';
import { NoWorkerError } from '../errors.js';
import { StagedChanges } from '../stages/staged-changes.js';
import { splitId } from '../target.js';
import type { Rollout } from '../temporal/rollouts.js';
import type { Channel } from './channel.js';
import { readingOnce, type ClientReaders } from './readers.js';
import { countReadyPods } from './ready-pods.js';

type Outgoing = (ControlRequest | RestartRequest | { control: 'undo'; to: number }) & {
  id: string;
  change?: string;
  covers?: Coverage;
};

/** How long no worker may take up any request before it is taken to be down. */
const SILENCE = 15 * SECOND;
const CONCURRENCY = 8;

/** Through RestartRecords, with the caller's own rights. It knows pod rollouts and changes. */
export class RecordChannel implements Channel {
  constructor(
    private readonly api: Api,
    private readonly cluster: string,
    private readonly readers: () => Promise<ClientReaders>,
  ) {}

  /** Parts come before their changes. Staged changes are listed for all namespaces only. */
  async list(namespace: string): Promise<Rollout[]> {
    const staged = new StagedChanges(this.api, this.cluster);
    const [records, changes] = await Promise.all([this.api.list(RECORDS, namespace), namespace ? [] : staged.list()]);
    const sources = [...groupBy(records, (record) => record.namespace).values()].flatMap((own) =>
      sortedUnique(own.flatMap(sourcesOfRecord)).map((source) => ({ source, members: membersOfChange(source, own) })),
    );
    const [replicas, summed] = await Promise.all([
      countReadyPods(this.api, namespace, records.map(workloadOf)),
      pMap(
        sources,
        async (one) => ({ ...one, rollout: await this.changeOf(one.source, one.members, mayBeUndone(one.members)) }),
        {
          concurrency: CONCURRENCY,
        },
      ),
    ]);

    const wholes = new Map(changes.map((change) => [change.name, staged.rolloutOf(change)]));
    const named = new Set<string>();
    const changeIds = new Map<RestartRecord, string[]>();
    const ofNamespaces = summed.flatMap(({ source, members, rollout }) => {
      if (!rollout) return [];
      for (const record of members) changeIds.set(record, [...(changeIds.get(record) ?? []), rollout.id]);
      const names = sortedUnique(members.flatMap(({ status }) => status?.stagedChanges ?? []));
      const own = names.flatMap((name) => wholes.get(name) ?? []).filter(({ target }) => target === source);
      for (const { id } of own) named.add(id);
      // A change does not stand for what goes on without it.
      const partOf = own.filter(
        ({ phase }) => isOver(rollout.phase) || (rollout.stage !== undefined && !isOver(phase)),
      );
      return { ...rollout, partOf: partOf.length > 0 ? partOf.map(({ id }) => id) : undefined };
    });
    const restarts = records.flatMap((record) => {
      const [rollout, count] = [this.restartOf(record), replicas.get(workloadKey(workloadOf(record)))];
      const pods = rollout && count && podCount(count.ready, count.desired, rollout);
      return rollout ? { ...rollout, partOf: changeIds.get(record), pods } : [];
    });
    const isLatest = ({ target, startedAt }: Rollout): boolean =>
      [...wholes.values()].every((other) => other.target !== target || other.startedAt <= startedAt);
    const current = [...wholes.values()].filter(
      (one) =>
        named.has(one.id) ||
        (one.stages !== undefined && (!isOver(one.phase) || (one.phase === 'Failed' && isLatest(one)))),
    );
    return withPodsSummed([...restarts, ...ofNamespaces, ...current]);
  }

  /** A rollout that only waits for others may have no workflow, and gets one a moment after that wait, if at all. */
  async mayLackWorkflow(id: string): Promise<boolean> {
    const { records } = await this.find(id);
    const open = records.filter(isOpen);
    return open.length > 0
      ? open.some((record) => isUnstarted(record) || record.status?.stagedChanges)
      : records.length > 0 && records.every(isUnstarted);
  }

  async status(id: string): Promise<Rollout | undefined> {
    const { source, records } = await this.find(id);
    if (!source) return records[0] && this.restartOf(records[0]);
    return this.changeOf(source, records, true, await this.unbegunOf(source, records).catch(ignore(403)));
  }

  async restart(workloads: WorkloadRef[], options: Omit<RestartRequest, 'control'>): Promise<void> {
    const request = { ...options, control: 'restart' } as const;
    await this.deliver(workloads, request);
  }

  async signal(id: string, options: ControlRequest): Promise<boolean> {
    const { source, records } = await this.find(id);
    const running = records.filter((record) => !isOver(statusOfRecord(record)?.phase ?? 'Completed'));
    const [first] = running;
    if (!first) return false;
    const request = { ...options, id: randomUUID() };
    // One write reaches a whole change, by way of its history. A Secret that is not watched has none.
    const history =
      source && isSourceId(source) && (await this.api.get(HISTORIES, first.namespace, historyName(source)));
    if (history) await this.deliverToChange(history, first, running, request);
    else await this.deliver(running.map(workloadOf), request);
    return true;
  }

  /** Asks that the pods of a versioned source get that revision. The record of any one consumer can carry that. */
  undo({ source, changes }: History, to: number, carrier: WorkloadRef): Promise<void> {
    return this.deliver([carrier], {
      control: 'undo',
      to,
      id: randomUUID(),
      change: source,
      covers: { [source]: changes },
    });
  }

  private async deliverToChange(
    history: History,
    carrier: RestartRecord,
    members: RestartRecord[],
    request: Outgoing,
  ): Promise<void> {
    const covers = coverageOf(
      history,
      members.flatMap(({ status }) => status ?? []),
    );
    try {
      await this.deliver([workloadOf(carrier)], { ...request, change: history.source, covers });
    } catch (error) {
      // A worker that comes back runs batches before it leads, and so before it passes the request on.
      if (error instanceof NoWorkerError) await this.store(members.map(workloadOf), request);
      throw error;
    }
  }

  private restartOf(record: RestartRecord): Rollout | undefined {
    const status = statusOfRecord(record);
    return status && { id: workflowId(RESTART, this.cluster, workloadOf(record)), type: RESTART, ...status };
  }

  /** The records of thousands take a while to write. The cluster is asked only while those do not account for the pins. */
  private async unbegunOf(source: string, members: RestartRecord[]): Promise<Map<string, State> | undefined> {
    const open = members.filter(isOpen);
    const history =
      open[0] && isSourceId(source) && (await this.api.get(HISTORIES, open[0].namespace, historyName(source)));
    const owed = sumBy(open, ({ status }) => (status?.progress?.total ?? 0) - (status?.progress?.done ?? 0));
    if (!history || pinnedCount(history) <= owed) return undefined;
    return new Map(await findUnbegun(readingOnce(await this.readers()), history, members));
  }

  private async changeOf(
    source: string,
    members: RestartRecord[],
    withHistory: boolean,
    unrecorded?: Map<string, State>,
  ): Promise<Rollout | undefined> {
    const namespace = members[0]?.namespace;
    if (namespace === undefined || !isSourceId(source)) return undefined;
    const history = withHistory
      ? await this.api.get(HISTORIES, namespace, historyName(source)).catch(ignore(403))
      : undefined;
    const id = workflowId(CHANGE, this.cluster, { namespace, ...splitSource(source) });
    return { id, type: CHANGE, ...statusOfChange({ namespace, source, members, history, unrecorded }) };
  }

  private async find(id: string): Promise<{ source?: string; records: RestartRecord[] }> {
    const { type, namespace, ...named } = splitId(id);
    if (type !== RESTART && type !== CHANGE)
      throw new PlainError('Only Temporal knows node refreshes and applies. Set TEMPORAL_ADDRESS.');
    // An id that was too long ends in a digest.
    const listed = id.includes('~') ? (await this.list(namespace)).find((rollout) => rollout.id === id) : undefined;
    const [kind = named.kind, name = named.name] = listed?.target.split('/') ?? [];
    if (type === RESTART)
      return { records: [(await this.api.get(RECORDS, namespace, recordName({ kind, name }))) ?? []].flat() };
    const source = `${kind}/${name}`;
    return { source, records: membersOfChange(source, await this.api.list(RECORDS, namespace)) };
  }

  /** Returns once a worker has taken the request up from all these workloads' records. */
  private async deliver(workloads: WorkloadRef[], request: Outgoing): Promise<void> {
    await this.store(workloads, request);
    const isWaiting = async (workload: WorkloadRef): Promise<boolean> => {
      const record = await this.api.get(RECORDS, workload.namespace, recordName(workload));
      return record?.pendingRequests?.some(({ id }) => id === request.id) ?? false;
    };
    for (const workload of workloads) {
      for (const deadline = Date.now() + SILENCE; await isWaiting(workload); await sleep(200)) {
        if (Date.now() < deadline) continue;
        const stored = `The ${request.control} is stored and takes effect when a worker runs.`;
        throw new NoWorkerError(`${stored} None has taken it up so far. Start one with: rollkeeper worker`);
      }
    }
  }

  private async store(workloads: WorkloadRef[], request: Outgoing): Promise<void> {
    await pMap(workloads, (workload) => retryConflicts(() => this.append(workload, request)), {
      concurrency: CONCURRENCY,
    });
  }

  /** It goes over the version that was read, and leaves its time to the API server's clock. */
  private async append(workload: WorkloadRef, request: Outgoing): Promise<void> {
    const stored = await this.api.get(RECORDS, workload.namespace, recordName(workload));
    const mayBeFirst = request.control === 'restart' || request.control === 'undo';
    const uid = mayBeFirst ? (await readWorkload(this.api, workload))?.uid : stored?.workload.uid;
    const spec = { pendingRequests: [...(stored?.pendingRequests ?? []), request] };
    if (stored && stored.workload.uid === uid) {
      await this.api.merge(RECORDS, stored, { metadata: { resourceVersion: stored.resourceVersion }, spec });
      return;
    }
    const blank = { ...blankRecord(workload, uid), resourceVersion: stored?.resourceVersion ?? '' };
    await this.api.save(RECORDS, blank, {
      ...recordManifest(blank),
      spec: { workload: blank.workload, pendingRequests: [request] },
    });
  }
}
