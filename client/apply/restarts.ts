import pMap from 'p-map';
import type { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/resources.js';
import { merge } from '../../model/apply/merge.js';
import { describeObject, identityOf, type ObjectResult } from '../../model/apply/result.js';
import { declaredPart } from '../../model/apply/set.js';
import type { Forecast } from '../../model/inspect/forecast.js';
import { nameOf } from '../../model/kube/object.js';
import type { SourceId } from '../../model/kube/reference.js';
import { parseExactly } from '../../model/manifest/json.js';
import type { Manifest } from '../../model/manifest/objects.js';
import { enumerate } from '../../model/text.js';
import type { Inspector, Plan } from '../inspector.js';
import { declaresSource } from '../restart/declared-source.js';

/**
 * The pods that an apply would restart, given the `objects` of its dry run: those that Kubernetes replaces for a new
 * template, and those that the worker restarts for changed config. Manifests that name no namespace are in `namespace`.
 */
export async function forecastRestarts(
  api: Api,
  inspector: Inspector,
  { manifests, objects, namespace }: { manifests: readonly Manifest[]; objects: ObjectResult[]; namespace: string },
): Promise<Plan> {
  const written = new Set(
    objects.filter(({ result }) => /^(created|configured|replaced)$/.test(result)).map(identityOf),
  );
  const sources = manifests
    .filter(declaresSource)
    .map((manifest) => ({ ...manifest, namespace: manifest.namespace || namespace }))
    .filter((source) => written.has(identityOf(source)));
  const plan = await inspector.plan(await pMap(sources, (one) => asApplied(api, one), { concurrency: 8 }), namespace);
  const rolled = await pMap(
    objects.filter(({ rollsPods }) => rollsPods),
    async (object) => byKubernetes(object, (await inspector.forecastRestart(object, {})).forecast),
    { concurrency: 8 },
  );
  // Pods that a new template replaces, or that go with a pruned workload, leave the worker nothing to restart.
  const going = objects.filter(({ result, rollsPods }) => rollsPods === true || result === 'pruned');
  const stays = (forecast: Pick<Forecast, 'namespace' | 'workload'>): boolean =>
    !going.some((one) => one.namespace === forecast.namespace && nameOf(one) === forecast.workload);
  // A source that a workload needs is not pruned, so these read it as optional.
  const stillRead = await pMap(
    objects.filter((object) => object.result === 'pruned' && declaresSource(object)),
    async (source) => {
      const readers = await inspector.workloadsReading(source.namespace, nameOf(source) as SourceId);
      const left = readers.map(nameOf).filter((workload) => stays({ namespace: source.namespace, workload }));
      return left.length > 0
        ? `warning: ${describeObject(source)} would be pruned, and is optional for ${enumerate(left)}.`
        : [];
    },
    { concurrency: 8 },
  );
  return {
    workloads: [...rolled.filter(({ pods }) => pods.length > 0), ...plan.workloads.filter(stays)],
    notes: [...plan.notes, ...stillRead.flat()],
  };
}

/** A key that somebody else put in a source outlasts the apply, and so is no change. */
async function asApplied(api: Api, source: Manifest): Promise<Manifest> {
  const path = pathOf(source.kind === 'Secret' ? SECRETS : CONFIG_MAPS, source.namespace, source.name);
  const live = await api.transport.text({ method: 'GET', path }).catch(ignore(404));
  if (live === undefined) return source;
  return { ...source, object: merge(parseExactly(live), declaredPart(source.object), true).object };
}

/** Kubernetes takes every pod, and heeds no budget, window or exclusion. */
function byKubernetes(object: ObjectResult, { workload, namespace, pods, excluded }: Forecast): Forecast {
  const isReplaced = object.result === 'replaced';
  const template = object.fields?.filter((field) => isReplaced || field.startsWith('spec.template.')) ?? [];
  return {
    workload,
    namespace,
    pods: [...pods, ...excluded.map(({ pod }) => pod)],
    causes: [{ source: workload, keys: template.length > 0 ? template : ['spec.template'] }],
    strategy: isReplaced ? 'evict' : 'rollout',
    batches: isReplaced ? [pods.length + excluded.length] : [],
    blockedBy: [],
    excluded: [],
    warnings: isReplaced ? ['The workload is replaced, so its pods all go before new ones start.'] : [],
  };
}
