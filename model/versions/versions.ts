/** Brings what a history says of snapshots in line with the pods. */
import { isEqual } from 'es-toolkit';
import { compareText, groupBy, sortedUnique } from '../collections.js';
import type { Strings } from '../kube/object.js';
import type { Pod } from '../kube/pod.js';
import type { History } from '../source/history.js';
import { withSnapshotPins } from '../source/snapshot-pins.js';
import { changedKeys, type Content } from '../source/source.js';
import { asRecorded } from '../source/summarized.js';
import type { Snapshot, Versions } from '../source/versions.js';
import { bindTemplates, type Readers } from './bindings.js';

export interface VersionFacts {
  isOn: boolean;
  /** Also the workloads that have no pod just now. */
  workloads: readonly Readers[];
  /** Of a snapshot or the source, whichever has the content with this digest. */
  contentOf(digest: string): Content | undefined;
}

/** The same history comes back when there is nothing to change. */
export function withVersions(history: History, facts: VersionFacts): History {
  const { isOn, workloads } = facts;
  const { bindings: before = [], withdrawal, undo } = history.versions ?? {};
  const consumers = workloads.flatMap((one) => one.consumers);
  const read = consumers.flatMap(({ pod }) => pod.snapshots?.get(history.source) ?? []);
  const logged = history.revisionLog?.revisions.map(({ digest }) => digest) ?? [];
  const snapshotsFor = (bindings: Versions['bindings']): Snapshot[] =>
    sortedUnique([...read, ...(isOn ? [...logged, ...bindings.map(({ digest }) => digest)] : [])]).flatMap(
      (digest) => describeSnapshot(history, digest, facts.contentOf(digest)) ?? [],
    );
  const withdrawn = withdrawal && facts.contentOf(withdrawal.digest);
  const known: Versions = {
    isOn,
    snapshots: snapshotsFor(before),
    bindings: [],
    ...(withdrawal && { withdrawal: withdrawn ? { ...withdrawal, keys: difference(history, withdrawn) } : withdrawal }),
    ...(undo?.change === history.changes && { undo }),
  };
  if (!isOn && read.length === 0 && !withdrawal)
    return history.versions ? { ...history, versions: undefined } : history;

  const pinned = withSnapshotPins({ ...history, versions: known }, consumers);
  const byWorkload = groupBy(before, ({ workload }) => workload);
  const bindings = (isOn ? workloads : [])
    .flatMap((readers) => bindTemplates(pinned, byWorkload.get(readers.workload) ?? [], readers))
    .sort((a, b) => compareText(a.template, b.template));
  const versions = { ...known, bindings, snapshots: snapshotsFor(bindings) };
  return pinned.pins === history.pins && isEqual(versions, history.versions) ? history : { ...pinned, versions };
}

/** Content that comes back keeps the number under which pods first got it. */
function describeSnapshot(history: History, digest: string, content: Content | undefined): Snapshot | undefined {
  const revision = revisionOf(history, digest);
  return content && { digest, ...(revision !== undefined && { revision }), keys: difference(history, content) };
}

export function revisionOf({ versions, revisionLog }: History, digest: string): number | undefined {
  const hasDigest = (one: { digest: string }): boolean => one.digest === digest;
  return versions?.snapshots.find(hasDigest)?.revision ?? revisionLog?.revisions.find(hasDigest)?.number;
}

/** Nothing for a pod that reads the source itself. */
export function revisionOfPod(history: History, { snapshots }: Pod): number | undefined {
  const digest = snapshots?.get(history.source);
  return digest === undefined ? undefined : revisionOf(history, digest);
}

function difference(history: History, other: Content): Strings {
  const content = asRecorded(history, other);
  return Object.fromEntries(
    changedKeys(content, history.content ?? new Map()).map((key) => [key, content.get(key) ?? '']),
  );
}
