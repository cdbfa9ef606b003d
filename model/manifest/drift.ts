/** Where an object in the cluster differs from what its manifest sets. What the manifest leaves open is no drift. */
import { omit } from 'es-toolkit';
import { z } from 'zod';
import { WAITS_FOR } from '../kube/annotations.js';
import { listOf } from '../kube/object.js';
import { parseQuantity } from '../kube/quantity.js';
import { commaList } from '../text.js';
import { goJson } from './json.js';
import { isFields, type Fields } from './objects.js';
import { child, valueAt } from './patch.js';
import type { Value } from './scalars.js';

const scalingSchema = z
  .object({ managedFields: listOf(z.object({ manager: z.string().default(''), subresource: z.string().optional() })) })
  .catch({ managedFields: [] });

/** The part of a workload's spec that the cluster must agree with. An autoscaler has the last word on the replicas. */
export function declaredSpec(manifest: Fields, live: Fields): Fields {
  const { managedFields } = scalingSchema.parse(live.metadata);
  const isAutoscaled = managedFields.some(
    ({ manager, subresource }) => subresource === 'scale' && manager !== 'kubectl',
  );
  const spec = isFields(manifest.spec) ? manifest.spec : {};
  const isPlaceholder = valueAt(manifest, ['metadata', 'annotations', WAITS_FOR]) !== undefined;
  return isAutoscaled || isPlaceholder ? omit(spec, ['replicas']) : spec;
}

export function driftedFields(wanted: Value | undefined, live: Value | undefined, path: string): string[] {
  if (wanted === undefined || wanted === null) return [];
  if (isFields(wanted))
    return Object.entries(wanted).flatMap(([key, value]) =>
      driftedFields(value, isFields(live) ? child(live, key) : undefined, `${path}.${key}`),
    );
  if (Array.isArray(wanted)) return driftedItems(wanted, Array.isArray(live) ? live : [], path);
  if (typeof live === 'object') return [path];
  // The API server drops what is empty.
  if (live === undefined) return wanted ? [path] : [];
  const isAmount = /\.(resources\.\w+\..+|sizeLimit|divisor)$/.test(path);
  const [was, is] = [String(wanted), String(live)];
  return was === is || (isAmount && parseQuantity(was) === parseQuantity(is)) ? [] : [path];
}

/** Others may add to a list of objects, as an injector adds a container. A list of words is set as a whole. */
function driftedItems(wanted: Value[], live: Value[], path: string): string[] {
  if (!wanted.every(isFields)) return goJson(wanted) === goJson(live) ? [] : [path];
  return wanted.flatMap((item, index) => {
    const place = `${path}[${index}]`;
    if (live.some((other) => driftedFields(item, other, place).length === 0)) return [];
    const namesake = live.find((other) => isFields(other) && item.name !== undefined && other.name === item.name);
    return namesake ? driftedFields(item, namesake, place) : [place];
  });
}

const hookSchema = z.object({ metadata: z.object({ annotations: z.record(z.string(), z.unknown()) }) });

/** The phases in which Helm or Argo CD runs this object as a hook. It may be deleted once it has run. */
export function hookPhases(manifest: Fields): string[] {
  const { annotations = {} } = hookSchema.safeParse(manifest).data?.metadata ?? {};
  const phases = [annotations['helm.sh/hook'], annotations['argocd.argoproj.io/hook']];
  return phases.flatMap((text) => (typeof text === 'string' ? commaList(text) : []));
}

/** A hook for an install, a test or a deletion is left as it is by other deploys. */
export function isWrittenByEveryDeploy(manifest: Fields): boolean {
  const phases = hookPhases(manifest);
  return phases.length === 0 || phases.some((phase) => /-upgrade$|Sync$/.test(phase));
}
