/** What replacing means for the kinds where it is more than a delete and a create. */
import { builtInKind } from '../kube/kind-order.js';
import { selectorSchema, selects } from '../kube/labels.js';
import { LAST_APPLIED, stringsSchema } from '../kube/object.js';
import { goJson } from '../manifest/json.js';
import { isFields, type Fields } from '../manifest/objects.js';
import { patchAt, patched, valueAt, type Patch, type Path } from '../manifest/patch.js';
import type { Value } from '../manifest/scalars.js';
import type { Identity } from './result.js';
import { annotated, fieldsAt, SERVER_FIELDS } from './set.js';

const TEMPLATE_LABELS = ['spec', 'template', 'metadata', 'labels'];

function listAt(object: Fields, path: Path): Value[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list : [];
}

function removing(object: Fields, paths: Path[]): Fields {
  const patch: Patch = new Map();
  for (const path of paths.filter((one) => valueAt(object, one) !== undefined))
    patchAt(patch, path.slice(0, -1)).set(path.at(-1) ?? '', null);
  const result = patched(object, patch);
  return isFields(result) ? result : object;
}

/** Whether a new StatefulSet can adopt the pods of the live one as they are. */
export function podsStillFit(live: Fields, next: Fields): boolean {
  const identity = (set: Fields): string =>
    goJson([
      valueAt(set, ['spec', 'serviceName']) ?? '',
      listAt(set, ['spec', 'volumeClaimTemplates']).map((claim) => valueAt(claim, ['metadata', 'name']) ?? ''),
    ]);
  const selector = selectorSchema.safeParse(valueAt(next, ['spec', 'selector'])).data;
  const labels = stringsSchema.safeParse(valueAt(live, TEMPLATE_LABELS)).data;
  return selector !== undefined && selects(selector, labels) && identity(live) === identity(next);
}

/** Whether the replacement of a workload takes its pods along. */
export function losesPods(identity: Identity, live: Fields, next: Fields): boolean {
  const kind = builtInKind(identity) ?? '';
  return kind === 'StatefulSet' ? !podsStillFit(live, next) : /^(Deployment|DaemonSet|ReplicaSet)$/.test(kind);
}

/** What a person should know before this object is replaced. */
export function consequenceOf(identity: Identity, live: Fields, next: Fields): string {
  switch (builtInKind(identity)) {
    case 'StatefulSet':
      return podsStillFit(live, next)
        ? 'Its pods keep running, and its claims stay as they are.'
        : 'Downtime: its pods no longer fit, and are all deleted. Its claims stay.';
    case 'Deployment':
    case 'DaemonSet':
    case 'ReplicaSet':
    case 'ReplicationController':
    case 'Pod':
      return 'Downtime: its pods are all deleted before new ones start.';
    case 'Job':
      return 'The Job runs again.';
    case 'Service':
      return 'It gets a new address, and is unreachable until clients have that.';
    case 'PersistentVolume':
    case 'PersistentVolumeClaim':
      return 'Its data may be deleted with it.';
    default:
      return 'It is absent for a moment.';
  }
}

/** A Service's own ports and address count as taken in a dry run, although they are free once it is deleted. */
export function withoutOwnAllocations(live: Fields, next: Fields): Fields {
  const allocations = (service: Fields): Path[] => [
    ...listAt(service, ['spec', 'ports']).map((_, index) => ['spec', 'ports', index, 'nodePort']),
    ['spec', 'healthCheckNodePort'],
    ['spec', 'clusterIP'],
  ];
  const held = allocations(live)
    .map((path) => valueAt(live, path))
    .filter((value) => value !== 'None');
  const own = allocations(next).filter(
    (path) => valueAt(next, path) !== undefined && held.includes(valueAt(next, path)),
  );
  return removing(
    next,
    own.flatMap((path) => (path[1] === 'clusterIP' ? [path, ['spec', 'clusterIPs']] : [path])),
  );
}

/** A snapshot, in a form that the server will create again. */
export function restorable(identity: Identity, snapshot: Fields): Fields {
  const generated = ['controller-uid', 'batch.kubernetes.io/controller-uid'];
  const isGenerated = builtInKind(identity) === 'Job' && fieldsAt(snapshot, 'spec').manualSelector !== true;
  const ofJob = generated.flatMap((label) => [
    ['metadata', 'labels', label],
    [...TEMPLATE_LABELS, label],
  ]);
  return removing(isCompletedJob(identity, snapshot) ? suspended(snapshot) : snapshot, [
    ['status'],
    ...SERVER_FIELDS.map((field) => ['metadata', field]),
    ...(isGenerated ? [['spec', 'selector'], ...ofJob] : []),
  ]);
}

function isCompletedJob(identity: Identity, live: Fields): boolean {
  return builtInKind(identity) === 'Job' && valueAt(live, ['status', 'completionTime']) !== undefined;
}

/** A status cannot be restored, so the Job would run again. Recorded as declared, the field goes with the next apply. */
function suspended(job: Fields): Fields {
  const declared = goJson({ kind: 'Job', spec: { suspend: true } });
  return annotated({ ...job, spec: { ...fieldsAt(job, 'spec'), suspend: true } }, LAST_APPLIED, declared);
}
