/** The steps that a source's reconciler takes for versioned config. */
import { HISTORIES, NAMESPACES, PODS, RECORDS } from '../../../kube/resources.js';
import { consumersAmong } from '../../../kube/restart/consumers.js';
import { readPolicy } from '../../../kube/restart/observation.js';
import { digestOfSource, namedSnapshot } from '../../../kube/rollback/archive.js';
import { groupBy } from '../../../model/collections.js';
import { nameOf } from '../../../model/kube/object.js';
import { isReplaceable, type Pod } from '../../../model/kube/pod.js';
import { splitSource } from '../../../model/kube/reference.js';
import { isVersioned, isVersionedNamespace } from '../../../model/policy/versioning.js';
import { recordName } from '../../../model/restart/record/record.js';
import { digestOfContent, sealedLog, withLog } from '../../../model/rollback/seal.js';
import { historyName, type History } from '../../../model/source/history.js';
import { currentOf } from '../../../model/source/revisions.js';
import type { Content, Source } from '../../../model/source/source.js';
import { isRecorded } from '../../../model/source/summarized.js';
import { withVersions } from '../../../model/versions/versions.js';
import { dueUndo, recordUndo, withAnotherTry } from '../../../model/versions/withdrawal.js';
import { servesWebhook } from '../../options.js';
import type { ControllerContext } from '../context.js';
import type { Revisions } from './revisions.js';
import type { Usage } from './usage.js';

export class Versions {
  constructor(
    private readonly context: ControllerContext,
    private readonly usage: Usage,
    private readonly revisions: Revisions,
  ) {}

  /** Whether new pods are to be given snapshots of it. They keep their content while the source is deleted. */
  async isOn(history: History): Promise<boolean> {
    const { cache, flags } = this.context;
    const namespace = cache.of(NAMESPACES).get('', history.namespace);
    if (!servesWebhook(flags) || !namespace || !isVersionedNamespace(namespace)) return false;
    const source = this.sourceOf(history);
    if (!source) return history.versions?.isOn ?? false;
    return isVersioned(source, namespace, await readPolicy({ ...this.context, reader: cache }));
  }

  /** The history with its snapshots, their pods' pins and the templates' bindings up to date, or the same history. */
  async update(history: History, listed?: Pod[]): Promise<History> {
    const { cache } = this.context;
    const { namespace, source } = history;
    const isOn = await this.isOn(history);
    const pods = listed ?? this.usage.candidates(namespace, source);
    if (!isOn && !history.versions && !pods.some(({ snapshots }) => snapshots?.has(source))) return history;

    const owned = await consumersAmong(cache, pods.filter(isReplaceable), source);
    const consumers = groupBy(owned, ({ workload }) => workload && nameOf(workload));
    const refs = [...owned.flatMap(({ workload }) => workload ?? []), ...this.usage.templates(namespace, source)];
    const workloads = [...new Map(refs.map((ref) => [nameOf(ref), ref]))].map(([workload, ref]) => ({
      workload,
      consumers: consumers.get(workload) ?? [],
      record: cache.of(RECORDS).get(namespace, recordName(ref)),
    }));
    return withVersions(history, { isOn, workloads, contentOf: (digest) => this.contentOf(history, digest) });
  }

  /** The history once an undo that is due has been made, or the same history. */
  async undo(history: History): Promise<History> {
    const { api, cache, digester } = this.context;
    const { namespace, versions } = history;
    const digest = dueUndo(history, (other) => cache.of(HISTORIES).get(namespace, historyName(other)));
    const source = this.sourceOf(history);
    if (digest === undefined || !versions || !source || !isRecorded(history, source.content)) return history;
    const [log, content] = [sealedLog(digester, history), this.contentOf(history, digest)];
    if (!log || !content || digestOfContent(digester, history, content) !== digest || currentOf(log).digest === digest)
      return versions.undo ? { ...history, versions: { ...versions, undo: undefined } } : history;

    const pods = await api.list(PODS, namespace);
    const consumers = await consumersAmong(cache, pods.filter(isReplaceable), history.source);
    const asked = versions.undo ? withLog(digester, history, withAnotherTry(log, digest)) : history;
    const next = recordUndo(asked, { source, log, digest, content, now: Date.now() }, consumers);
    return this.update(await this.revisions.append(asked, next, { ...source, content }, pods), pods);
  }

  private sourceOf({ namespace, source }: History): Source | undefined {
    const { kind, name } = splitSource(source);
    const resource = this.context.sources[kind];
    return resource && this.context.cache.of(resource).get(namespace, name);
  }

  private contentOf(history: History, digest: string): Content | undefined {
    const source = this.sourceOf(history);
    const isOwn = source && digestOfSource(this.context, history, source) === digest;
    return (isOwn ? source : namedSnapshot(this.context, history, digest))?.content;
  }
}
