import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import { consumersAmong, distinctWorkloads, type OwnedConsumer } from '../activities/restart/consumers.js';
import { look, readPolicy, readSource, type Lens } from '../activities/restart/look.js';
import type { Api } from '../kube/api.js';
import { BUDGETS, PODS, sourcesOf } from '../kube/resources.js';
import { ZodError } from 'zod';
import { describeIssues, PlainError } from '../model/errors.js';
import { baseline } from '../model/history.js';
import { placeOf, type Manifest } from '../model/manifest/objects.js';
import { nameOf } from '../model/object.js';
import { recordChange } from '../model/pinning.js';
import { isReplaceable } from '../model/pod.js';
import { whyExcluded } from '../model/policy.js';
import type { SourceId, SourceKind } from '../model/reference.js';
import { situate } from '../model/restart/decide.js';
import { explain, type Explanation } from '../model/restart/explanation.js';
import { forecast, type Forecast } from '../model/restart/forecast.js';
import { survey, whySkipped, type SourceView, type View } from '../model/restart/survey.js';
import { DEFAULT_TIMING } from '../model/restart/verdict.js';
import { Digester, type Source } from '../model/source.js';
import type { WorkloadRef } from '../model/workload.js';

export interface Plan {
  workloads: Forecast[];
  /** Sources and pods that lead to no restart at all, with the reason. */
  notes: string[];
}

/** Answers "what would happen?" and "why?" from the cluster alone, by the worker's own rules. It writes nothing. */
export class Inspector {
  /** A throwaway key will do, as these digests are compared only with one another. */
  private readonly digester = new Digester(randomBytes(32));
  private readonly lens: Lens;

  constructor(
    private readonly api: Api,
    systemNamespace: string,
  ) {
    this.lens = { reader: api, systemNamespace, sources: sourcesOf(this.digester, true) };
  }

  async explain(ref: WorkloadRef): Promise<Explanation> {
    return explain(situate(await this.view(ref), { now: Date.now(), timing: DEFAULT_TIMING }));
  }

  /** What `restart` would do. */
  async forecastRestart(ref: WorkloadRef, rushed: boolean): Promise<Forecast> {
    const view = await this.view(ref);
    const request = { id: '', pods: view.pods.map(({ uid }) => uid) };
    return this.forecast({ ...view, record: { ...view.record, request } }, rushed);
  }

  /** The workloads that a change to this source would restart. */
  async followers(namespace: string, id: SourceId): Promise<WorkloadRef[]> {
    const source = await readSource(this.lens, namespace, id);
    if (!source.source) throw new PlainError(`There is no ${id} in namespace ${namespace}.`);
    const views = await this.views(await this.consumers(namespace, id));
    const follows = (view: View): boolean =>
      !whySkipped(view, source) && survey(view, Date.now()).live.some((pod) => !whyExcluded(pod, view.policy));
    return views.filter(follows).map(({ workload }) => workload);
  }

  /** What applying these manifests would restart. Those that are no ConfigMap or Secret are passed over. */
  async plan(manifests: readonly Manifest[], namespace: string): Promise<Plan> {
    const policy = await readPolicy(this.lens);
    const edits = new Map<string, SourceView>();
    const affected: OwnedConsumer[] = [];
    const notes: string[] = [];
    for (const manifest of manifests.filter(
      ({ apiVersion, kind }) => apiVersion === 'v1' && /^(ConfigMap|Secret)$/.test(kind),
    )) {
      const source = { ...this.digest(manifest), namespace: manifest.namespace || namespace };
      const { id, content } = source;
      const [live, consumers] = await Promise.all([
        readSource(this.lens, source.namespace, id),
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
        edits.set(`${source.namespace}/${id}`, { id, source, history });
        affected.push(...owned);
      }
    }
    const workloads = await pMap(
      await this.views(affected),
      (view) => {
        const edited = (one: SourceView): SourceView => edits.get(`${view.workload.namespace}/${one.id}`) ?? one;
        return this.forecast({ ...view, sources: view.sources.map(edited) }, false);
      },
      { concurrency: 8 },
    );
    return { workloads, notes };
  }

  private digest(manifest: Manifest): Source {
    try {
      return this.digester.parse(manifest.kind.toLowerCase() as SourceKind, {
        ...manifest.object,
        metadata: withoutNulls(manifest.object.metadata),
      });
    } catch (error) {
      if (!(error instanceof ZodError)) throw error;
      throw new PlainError(`${placeOf(manifest)}: ${describeIssues(error).join('; ')}. Quote numbers and booleans.`);
    }
  }

  private async consumers(namespace: string, id: SourceId): Promise<OwnedConsumer[]> {
    return consumersAmong(this.api, await this.api.list(PODS, namespace), id);
  }

  private async views(consumers: OwnedConsumer[]): Promise<View[]> {
    const refs = distinctWorkloads(consumers.filter(({ pod }) => isReplaceable(pod)).map(({ workload }) => workload));
    return (await pMap(refs, (ref) => look(this.lens, ref), { concurrency: 8 })).filter((view) => view !== undefined);
  }

  private async view(ref: WorkloadRef): Promise<View> {
    const view = await look(this.lens, ref);
    if (!view) throw new PlainError(`There is no ${nameOf(ref)} in namespace ${ref.namespace}.`);
    const { owner, kind } = view.workload;
    if (kind === 'ReplicaSet' && owner)
      throw new PlainError(`${nameOf(ref)} belongs to ${nameOf(owner)}. Name that instead.`);
    return view;
  }

  private async forecast(view: View, rushed: boolean): Promise<Forecast> {
    const situation = situate(view, { now: Date.now(), timing: DEFAULT_TIMING, rushed });
    return forecast(situation, await this.api.list(BUDGETS, view.workload.namespace));
  }
}

/** Templates often leave `labels:` or `annotations:` empty. */
function withoutNulls(metadata: unknown): unknown {
  return Object.fromEntries(Object.entries(metadata ?? {}).filter(([, value]) => value !== null));
}
