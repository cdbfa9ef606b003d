/** The names of snapshots, and how a pod says that it reads some in place of their sources. */
import { commaList } from '../text.js';
import { GROUP, type Strings } from './object.js';
import { isSourceId, splitSource, type Read, type SourceId } from './reference.js';

/** On a pod, as `configmap/app=3,configmap/flags=1`. */
export const REVISIONS = `${GROUP}/revisions`;

const DIGEST_LENGTH = 24;

export function snapshotName(source: SourceId, digest: string): string {
  return `rollkeeper-snapshot-${splitSource(source).name.replaceAll('.', '-').slice(0, 200)}-${digest}`;
}

export function isSnapshotName(name: string): boolean {
  return /^rollkeeper-snapshot-.+-[0-9a-f]{24}$/.test(name);
}

export function digestInName(snapshot: string): string {
  return snapshot.slice(-DIGEST_LENGTH);
}

export function withRevisions(annotation: string | undefined, revisions: ReadonlyMap<SourceId, number>): string {
  const kept = commaList(annotation).filter((entry) => !revisions.has(sourceOf(entry) as SourceId));
  return [...kept, ...[...revisions].map((entry) => entry.join('='))].sort().join(',');
}

function sourceOf(entry: string): string {
  return entry.replace(/=.*/, '');
}

/**
 * A pod's reads as its template has them, and by source the digest of the snapshot that it was given. A snapshot that
 * the template itself names is a source like any other.
 */
export function throughSnapshots(
  reads: Read[],
  annotations: Strings,
): { reads: Read[]; snapshots?: ReadonlyMap<SourceId, string> } {
  const versioned = commaList(annotations[REVISIONS]).map(sourceOf).filter(isSourceId);
  if (versioned.length === 0) return { reads };
  const snapshots = new Map<SourceId, string>();
  const original = (read: Read): Read => {
    const digest = digestInName(read.source);
    const source = versioned.find((id) => read.source === `configmap/${snapshotName(id, digest)}`);
    if (!source) return read;
    snapshots.set(source, digest);
    return { ...read, source };
  };
  return { reads: reads.map(original), snapshots };
}
