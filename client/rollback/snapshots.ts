/** A client has no digest key, so it knows a revision's content only by reading its snapshot. */
import type { Readers } from '../../kube/restart/readers.js';
import { splitSource } from '../../model/kube/reference.js';
import { snapshotName } from '../../model/kube/snapshots.js';
import type { History } from '../../model/source/history.js';
import { withEdit, type Revision, type RevisionLog } from '../../model/source/revisions.js';
import { sameContent, type Content } from '../../model/source/source.js';

export async function contentOfRevision(
  readers: Readers,
  { namespace, source }: History,
  { digest }: Revision,
): Promise<Content | undefined> {
  const resource = readers.sources[splitSource(source).kind];
  return resource && (await readers.reader.get(resource, namespace, snapshotName(source, digest)))?.content;
}

/** The source's log as it would be after an edit to this content. */
export async function logAfter(
  readers: Readers,
  history: History | undefined,
  content: Content,
): Promise<RevisionLog | undefined> {
  const log = history?.revisionLog;
  if (!log) return undefined;
  const contents = await Promise.all(log.revisions.map((revision) => contentOfRevision(readers, history, revision)));
  const { digest = '' } = log.revisions.find((_, index) => sameContent(contents[index], content)) ?? {};
  return withEdit(log, { digest, at: Date.now(), writer: 'This manifest', keys: [] }, []);
}
