import pMap from 'p-map';
import type { Api } from '../kube/api.js';
import { BUDGETS, PODS } from '../kube/resources.js';
import { consumersAmong, distinctWorkloads, type OwnedConsumer } from '../kube/restart/consumers.js';
import { observe, readPolicy, readSource } from '../kube/restart/observation.js';
import { PlainError } from '../model/errors.js';
import { explain, type Explanation } from '../model/inspect/explanation.js';
import { forecast, type Forecast } from '../model/inspect/forecast.js';
import { nameOf } from '../model/kube/object.js';
import { isReplaceable, isScheduled } from '../model/kube/pod.js';
import type { SourceId } from '../model/kube/reference.js';
import type { Manifest } from '../model/manifest/objects.js';
import { whyExcluded } from '../model/policy/policy.js';
import { classifyPods } from '../model/restart/classify.js';
import { whyProtected, whySkipped, type Observation, type ObservedSource } from '../model/restart/observation.js';
import { rolloutState } from '../model/restart/state.js';
import type { RolloutState } from '../model/restart/step.js';
import { baseline, changesOf } from '../model/source/history.js';
import { recordChange } from '../model/source/pinning.js';
import { describeWithdrawal } from '../model/source/versions.js';
import type { Coverage } from '../model/status/control.js';
import type { WorkloadRef } from '../model/workload/workload.js';
import { surveyMigration, type Migration } from './migration.js';
import { declaredSource, declaresSource } from './restart/declared-source.js';
import { consumersOf, type ClientReaders } from './restart/readers.js';
import { webhookWarnings } from './restart/webhook-warnings.js';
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
    const explanation = explain(this.stateOf(await this.observation(ref)));
    return {
      ...explanation,
      warnings: [...explanation.warnings, ...(await webhookWarnings(this.readers, ref.namespace))],
    };
  }

  /** The namespace '' stands for all of them. */
  migration(namespace: string): Promise<Migration> {
    return surveyMigration(this.api, this.readers, namespace);
  }

  /** What `restart` would do, and the edits that were seen for that. */
  async forecastRestart(
    ref: WorkloadRef,
    { yolo = false, overrideFreeze = false },
  ): Promise<{ forecast: Forecast; covers: Coverage }> {
    const observation = await this.observation(ref);
    const request = { id: '', pods: observation.pods.filter(isScheduled).map(({ uid }) => uid) };
    const policy = overrideFreeze ? { ...observation.policy, freezes: [] } : observation.policy;
    const forecast = await this.forecast({ ...observation, policy, record: { ...observation.record, request } }, yolo);
    return { forecast, covers: changesOf(observation.sources) };
  }

  /** The workloads that a change to this source would restart. */
  async followers(namespace: string, id: SourceId): Promise<WorkloadRef[]> {
    const source = await readSource(this.readers, namespace, id);
    if (!source.source) throw new PlainError(`There is no ${id} in namespace ${namespace}.`);
    const observations = await this.observations(await this.consumers(namespace, id));
    const follows = (observation: Observation): boolean =>
      !whySkipped(observation, source) &&
      classifyPods(observation, Date.now()).live.some((pod) => !whyProtected(observation, pod));
    return observations.filter(follows).map(({ workload }) => workload);
  }

  /** The workloads that read a source. */
  workloadsReading(namespace: string, id: SourceId): Promise<WorkloadRef[]> {
    return consumersOf(this.readers, namespace, id);
  }

  /** What applying these manifests would restart. Those that are no ConfigMap or Secret are passed over. */
  async plan(manifests: readonly Manifest[], namespace: string): Promise<Plan> {
    const policy = await readPolicy(this.readers);
    const edits = new Map<string, ObservedSource>();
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
      const { withdrawal } = live.history?.versions ?? {};
      if (withdrawal) notes.push(describeWithdrawal(id, withdrawal));
      if (pinned.length === 0) {
        notes.push(
          `${id} restarts nothing: ${consumers.length === 0 ? 'no pod reads it' : 'no key that a pod reads changes'}.`,
        );
      } else if (id.startsWith('secret/') && !live.history) {
        notes.push(`${id} restarts nothing: it is not watched. The worker needs --watch-secrets.`);
      } else {
        // Only the worker has the key to the digests of earlier values.
        if (live.history?.pins.length || live.history?.versions?.withdrawal)
          notes.push(`Some pods hold earlier values of ${id}. If this puts those back, only the other pods restart.`);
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
      await this.observations(affected),
      (observation) => {
        const edited = (one: ObservedSource): ObservedSource =>
          edits.get(`${observation.workload.namespace}/${one.id}`) ?? one;
        return this.forecast({ ...observation, sources: observation.sources.map(edited) }, false);
      },
      { concurrency: 8 },
    );
    return { workloads, notes };
  }

  private async consumers(namespace: string, id: SourceId): Promise<OwnedConsumer[]> {
    return consumersAmong(this.api, await this.api.list(PODS, namespace), id);
  }

  private async observations(consumers: OwnedConsumer[]): Promise<Observation[]> {
    const refs = distinctWorkloads(consumers.filter(({ pod }) => isReplaceable(pod)).map(({ workload }) => workload));
    return (await pMap(refs, (ref) => observe(this.readers, ref), { concurrency: 8 })).filter(
      (observation) => observation !== undefined,
    );
  }

  private async observation(ref: WorkloadRef): Promise<Observation> {
    const observation = await observe(this.readers, ref);
    if (!observation) throw new PlainError(`There is no ${nameOf(ref)} in namespace ${ref.namespace}.`);
    const { owner, kind } = observation.workload;
    if (kind === 'ReplicaSet' && owner)
      throw new PlainError(`${nameOf(ref)} belongs to ${nameOf(owner)}. Name that instead.`);
    return observation;
  }

  private async forecast(observation: Observation, yolo: boolean): Promise<Forecast> {
    const budgets = await this.api.list(BUDGETS, observation.workload.namespace);
    return forecast({ ...this.stateOf({ ...observation, budgets }), yolo });
  }

  private stateOf(observation: Observation): RolloutState {
    return rolloutState(observation, { now: Date.now(), timing: this.readers.timing });
  }
}
