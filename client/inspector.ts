import pMap from 'p-map';
import { consumersAmong, distinctWorkloads, type OwnedConsumer } from '../kube/restart/consumers.js';
import { readSnapshot, readPolicy, readSource } from '../kube/restart/snapshot.js';
import type { Api } from '../kube/api.js';
import { BUDGETS, PODS } from '../kube/resources.js';
import { PlainError } from '../model/errors.js';
import { baseline } from '../model/config/history.js';
import type { Manifest } from '../model/manifest/objects.js';
import { nameOf } from '../model/kube/object.js';
import { recordChange } from '../model/config/pinning.js';
import { isReplaceable, isScheduled } from '../model/kube/pod.js';
import { whyExcluded } from '../model/policy/policy.js';
import type { SourceId } from '../model/kube/reference.js';
import { rolloutState } from '../model/restart/state.js';
import { explain, type Explanation } from '../model/restart/explanation.js';
import { forecast, type Forecast } from '../model/restart/forecast.js';
import {
  classifyPods,
  whyProtected,
  whySkipped,
  type SourceSnapshot,
  type Snapshot,
} from '../model/restart/classify.js';
import type { RolloutState } from '../model/restart/step.js';
import type { WorkloadRef } from '../model/kube/workload.js';
import { surveyMigration, type Migration } from './migration.js';
import { declaredSource, declaresSource } from './restart/declared-source.js';
import { consumersOf, type ClientReaders } from './restart/readers.js';
import { logAfter } from './rollback/snapshots.js';

export interface Plan {
  workloads: Forecast[];
  /** Sources and pods that lead to no restart at all, with the reason. */
  notes: string[];
}

/** Answers "what would happen?" and "why?" from the cluster alone, by the worker's own rules. It writes nothing. */
export class Inspector {
  constructor(
    private readonly api: Api,
    private readonly readers: ClientReaders,
  ) {}

  async explain(ref: WorkloadRef): Promise<Explanation> {
    return explain(this.stateOf(await this.snapshot(ref)));
  }

  /** The namespace '' stands for all of them. */
  migration(namespace: string): Promise<Migration> {
    return surveyMigration(this.api, this.readers, namespace);
  }

  /** What `restart` would do. */
  async forecastRestart(ref: WorkloadRef, { yolo = false, overrideFreeze = false }): Promise<Forecast> {
    const snapshot = await this.snapshot(ref);
    const request = { id: '', pods: snapshot.pods.filter(isScheduled).map(({ uid }) => uid) };
    const policy = overrideFreeze ? { ...snapshot.policy, freezes: [] } : snapshot.policy;
    return this.forecast({ ...snapshot, policy, record: { ...snapshot.record, request } }, yolo);
  }

  /** The workloads that a change to this source would restart. */
  async followers(namespace: string, id: SourceId): Promise<WorkloadRef[]> {
    const source = await readSource(this.readers, namespace, id);
    if (!source.source) throw new PlainError(`There is no ${id} in namespace ${namespace}.`);
    const snapshots = await this.snapshots(await this.consumers(namespace, id));
    const follows = (snapshot: Snapshot): boolean =>
      !whySkipped(snapshot, source) &&
      classifyPods(snapshot, Date.now()).live.some((pod) => !whyProtected(snapshot, pod));
    return snapshots.filter(follows).map(({ workload }) => workload);
  }

  /** The workloads that read a source. */
  workloadsReading(namespace: string, id: SourceId): Promise<WorkloadRef[]> {
    return consumersOf(this.readers, namespace, id);
  }

  /** What applying these manifests would restart. Those that are no ConfigMap or Secret are passed over. */
  async plan(manifests: readonly Manifest[], namespace: string): Promise<Plan> {
    const policy = await readPolicy(this.readers);
    const edits = new Map<string, SourceSnapshot>();
    const affected: OwnedConsumer[] = [];
    const notes: string[] = [];
    for (const manifest of manifests.filter(declaresSource)) {
      const source = declaredSource(manifest, namespace);
      const { id, content } = source;
      const [live, consumers] = await Promise.all([
        readSource(this.readers, source.namespace, id),
        this.consumers(source.namespace, id),
      ]);
      if (live.source === 'unreadable')
        throw new PlainError(`You may not read ${id} in ${source.namespace}, so it cannot be compared.`);
      const history = recordChange(
        baseline(source.namespace, id, source.keyId, live.source?.content),
        { content },
        consumers,
      );
      const pinned = consumers.filter(({ pod }) => history.pins.some(({ pods }) => pods.has(pod.uid)));
      const [owned, loose] = [
        pinned.filter(({ pod }) => isReplaceable(pod)),
        pinned.filter(({ pod }) => !isReplaceable(pod)),
      ];
      notes.push(
        ...loose.map(({ pod }) => `pod/${pod.name} reads ${id} and is excluded: ${whyExcluded(pod, policy) ?? ''}.`),
      );
      if (pinned.length === 0) {
        notes.push(
          `${id} restarts nothing: ${consumers.length === 0 ? 'no pod reads it' : 'no key that a pod reads changes'}.`,
        );
      } else if (id.startsWith('secret/') && !live.history) {
        notes.push(`${id} restarts nothing: it is not watched. The worker needs --watch-secrets.`);
      } else {
        // A manifest leaves out the owners that the live object keeps.
        const operator = source.operator ?? live.source?.operator;
        const revisionLog = await logAfter(this.readers, live.history, content);
        const replacedAt = live.source?.immutable ? Date.now() : live.history?.replacedAt;
        edits.set(`${source.namespace}/${id}`, {
          id,
          source: { ...source, operator },
          history: { ...history, revisionLog, replacedAt },
        });
        affected.push(...owned);
      }
    }
    const workloads = await pMap(
      await this.snapshots(affected),
      (snapshot) => {
        const edited = (one: SourceSnapshot): SourceSnapshot =>
          edits.get(`${snapshot.workload.namespace}/${one.id}`) ?? one;
        return this.forecast({ ...snapshot, sources: snapshot.sources.map(edited) }, false);
      },
      { concurrency: 8 },
    );
    return { workloads, notes };
  }

  private async consumers(namespace: string, id: SourceId): Promise<OwnedConsumer[]> {
    return consumersAmong(this.api, await this.api.list(PODS, namespace), id);
  }

  private async snapshots(consumers: OwnedConsumer[]): Promise<Snapshot[]> {
    const refs = distinctWorkloads(consumers.filter(({ pod }) => isReplaceable(pod)).map(({ workload }) => workload));
    return (await pMap(refs, (ref) => readSnapshot(this.readers, ref), { concurrency: 8 })).filter(
      (snapshot) => snapshot !== undefined,
    );
  }

  private async snapshot(ref: WorkloadRef): Promise<Snapshot> {
    const snapshot = await readSnapshot(this.readers, ref);
    if (!snapshot) throw new PlainError(`There is no ${nameOf(ref)} in namespace ${ref.namespace}.`);
    const { owner, kind } = snapshot.workload;
    if (kind === 'ReplicaSet' && owner)
      throw new PlainError(`${nameOf(ref)} belongs to ${nameOf(owner)}. Name that instead.`);
    return snapshot;
  }

  private async forecast(snapshot: Snapshot, yolo: boolean): Promise<Forecast> {
    const budgets = await this.api.list(BUDGETS, snapshot.workload.namespace);
    return forecast({ ...this.stateOf({ ...snapshot, budgets }), yolo });
  }

  private stateOf(snapshot: Snapshot): RolloutState {
    return rolloutState(snapshot, { now: Date.now(), timing: this.readers.timing });
  }
}
