/**
 * The worker may write to every source, and a tenant may be able to write histories and snapshots. So it believes
 * only what it has sealed itself, with the digest key, for that very source.
 */
import { compareText } from '../collections.js';
import { splitSource } from '../kube/reference.js';
import type { History } from '../source/history.js';
import { revisionLogSchema, type RevisionLog } from '../source/revisions.js';
import type { Content, Digester } from '../source/source.js';
import type { Values } from './snapshot.js';

export type Place = Pick<History, 'namespace' | 'source'>;

/** Anyone can learn the digest of a value, by putting it in a source of their own. This one they cannot. */
export function digestOfContent(digester: Digester, { namespace, source }: Place, content: Content): string {
  return digester.seal(['content', namespace, source, [...content].sort(([a], [b]) => compareText(a, b))]);
}

export function digestOfValues(digester: Digester, place: Place, { data, binaryData }: Values): string {
  const { kind, name } = splitSource(place.source);
  return digestOfContent(digester, place, digester.parse(kind, { metadata: { name }, data, binaryData }).content);
}

export function withLog(digester: Digester, history: History, log: RevisionLog | undefined): History {
  return { ...history, revisionLog: log && { ...log, seal: sealOf(digester, history, log) } };
}

export function sealedLog(digester: Digester, history: History | undefined): RevisionLog | undefined {
  const log = history?.revisionLog;
  return log && log.seal === sealOf(digester, history, log) ? log : undefined;
}

function sealOf(digester: Digester, { namespace, source }: Place, log: RevisionLog): string {
  // Parsing puts the fields in one order.
  return digester.seal(['log', namespace, source, revisionLogSchema.parse({ ...log, seal: '' })]);
}
