/** Points a new pod at snapshots of its ConfigMaps. Whatever it cannot decide, it leaves as it is. */
import { z } from 'zod';
import type { Reader } from '../../kube/api.js';
import { HISTORIES, metadataOf, NAMESPACES, PODS, RECORDS, REPLICA_SETS } from '../../kube/resources.js';
import type { ClusterContext } from '../../kube/restart/context.js';
import { observe, readPolicy } from '../../kube/restart/observation.js';
import { readWorkload } from '../../kube/restart/owners.js';
import { groupBy } from '../../model/collections.js';
import { SECOND } from '../../model/duration.js';
import { metadataSchema, type Strings } from '../../model/kube/object.js';
import { podSchema, type Pod } from '../../model/kube/pod.js';
import { podSpecSchema, splitSource, type SourceId } from '../../model/kube/reference.js';
import { REVISIONS, snapshotName, withRevisions } from '../../model/kube/snapshots.js';
import { isVersioned } from '../../model/policy/versioning.js';
import { classifyPods } from '../../model/restart/classify.js';
import { recordName, type RestartRecord } from '../../model/restart/record/record.js';
import { withRequests } from '../../model/restart/record/requests.js';
import { historyName } from '../../model/source/history.js';
import { hasPassed } from '../../model/versions/bindings.js';
import { choosePod, isStartingPods, type Tally } from '../../model/versions/candidates.js';
import { followedReferences, type Reference } from '../../model/versions/references.js';
import { isReplicaSet, refOf, workloadKey, type Workload } from '../../model/workload/workload.js';
import { inTime } from './in-time.js';
import { Offers, type Offer } from './offers.js';
import type { PatchOperation, PodReview } from './review.js';

/** A pod with a `generateName` has no name yet. */
const newPodSchema = z.looseObject({
  metadata: z.looseObject({
    name: z.string().optional(),
    generateName: z.string().default(''),
    annotations: metadataSchema.shape.annotations,
  }),
  spec: z.unknown(),
});

const POD_NAMES = metadataOf(PODS);

/** A tally is of no use after its batch. */
const FORGET_AFTER = 10 * SECOND;

export class PodVersioner {
  private readonly offers: Offers;
  private readonly tallies = new Map<string, Tally>();

  constructor(private readonly context: ClusterContext) {
    this.offers = new Offers(context);
  }

  async mutate({ namespace, pod: raw, dryRun }: PodReview): Promise<PatchOperation[]> {
    const { metadata, spec } = newPodSchema.parse(raw);
    const name = metadata.name ?? `${metadata.generateName}xxxxx`;
    const pod = podSchema.parse({ metadata: { ...metadata, namespace, name }, spec });
    const workload = pod.reads.length > 0 ? await this.workloadOf(pod) : undefined;
    if (!workload) return [];
    const references = await this.versionedReferences(pod, workload, spec);
    const sources = new Set([...references.keys(), ...(pod.snapshots?.keys() ?? [])]);
    const offers = await Promise.all([...sources].map((source) => this.offers.to(pod, source)));
    const digestOf = await this.choose(
      pod,
      workload,
      offers.filter((offer) => offer !== undefined),
      dryRun,
    );

    const revisions = new Map<SourceId, number>();
    const patch: PatchOperation[] = [];
    for (const offer of offers) {
      const own = offer && references.get(offer.source);
      const given = own && (await this.offers.provide(offer, digestOf(offer), own, dryRun));
      if (!given) continue;
      revisions.set(offer.source, given.revision);
      const value = snapshotName(offer.source, given.digest);
      patch.push(...own.map(({ path }): PatchOperation => ({ op: 'replace', path, value })));
    }
    return patch.length > 0 ? [...patch, annotate(metadata.annotations, revisions)] : [];
  }

  /** A ReplicaSet makes its first pod sooner than a watch tells of it. */
  private async workloadOf({ owner, namespace, longRunning }: Pod): Promise<Workload | undefined> {
    if (!owner || !longRunning || owner.kind === 'Node') return undefined;
    const { cache, live } = this.context;
    const find = async (reader: Reader): Promise<Workload | undefined> => {
      const own = isReplicaSet(owner) ? await reader.get(REPLICA_SETS, namespace, owner.name) : { owner };
      return own && readWorkload(reader, refOf(own.owner ?? owner, namespace));
    };
    return (await find(cache)) ?? find(live);
  }

  private async versionedReferences(pod: Pod, workload: Workload, spec: unknown): Promise<Map<SourceId, Reference[]>> {
    const { cache, live, sources } = this.context;
    const policy = await readPolicy({ ...this.context, reader: cache });
    const namespace = cache.of(NAMESPACES).get('', pod.namespace) ?? (await live.get(NAMESPACES, '', pod.namespace));
    if (!namespace || !sources.configmap) return new Map();
    const found = [];
    for (const id of new Set(pod.reads.map(({ source }) => source))) {
      const { kind, name } = splitSource(id);
      if (kind !== 'configmap') continue;
      const isOn = cache.of(HISTORIES).get(pod.namespace, historyName(id))?.versions?.isOn;
      const cached = cache.of(sources.configmap).get(pod.namespace, name);
      const source = cached ?? (await inTime(live.get(sources.configmap, pod.namespace, name), undefined));
      if (source ? isVersioned(source, namespace, policy) : isOn) found.push({ id, source, history: undefined });
    }
    const subject = { workload, policy, namespaceAnnotations: namespace.annotations };
    return groupBy(followedReferences(subject, pod, podSpecSchema.parse(spec), found), ({ source }) => source);
  }

  /** A pod gets all its candidates or none. Only a template that is behind needs a look at its rollout. */
  private async choose(
    pod: Pod,
    workload: Workload,
    offers: Offer[],
    dryRun: boolean,
  ): Promise<(offer: Offer) => string | undefined> {
    const behind = offers.filter(({ bound, current }) => bound !== undefined && bound !== current);
    // It has been here before, and an injector has added to it since.
    const wasChosen = behind.some(
      ({ source, current }) => current !== undefined && pod.snapshots?.get(source) === current,
    );
    if (behind.length === 0 || wasChosen) return ({ current }) => current;

    // The record is written just before the eviction that this pod follows, so no cache can be trusted to show it.
    const { cache, live } = this.context;
    const name = recordName(workload);
    const record = await inTime(live.get(RECORDS, pod.namespace, name), cache.of(RECORDS).get(pod.namespace, name));
    if (record && isStartingPods(record)) {
      const unseen = await this.countUnseenPods(workload, record);
      if (await inTime(this.isChosen(workload, record, unseen, dryRun), false)) return ({ current }) => current;
    }
    // The leader may have yet to hear that the rollout has ended.
    return (offer) => (offer.bound === undefined || hasJustPassed(offer, record) ? offer.current : offer.bound);
  }

  /** Until the edit has run well, one pod too many matters, and the cache may not have heard of the first. */
  private async countUnseenPods({ namespace, selector }: Workload, { status }: RestartRecord): Promise<number> {
    if (status?.checkpoint?.probation?.passed) return 0;
    const pods = this.context.cache.of(PODS);
    const listed = await inTime(this.context.live.list(POD_NAMES, namespace, selector), undefined);
    if (!listed) return pods.healthy ? 0 : Infinity;
    return listed.filter(
      ({ name, uid, deletionTimestamp }) => !deletionTimestamp && pods.get(namespace, name)?.uid !== uid,
    ).length;
  }

  private async isChosen(workload: Workload, record: RestartRecord, unseen: number, dryRun: boolean): Promise<boolean> {
    const observed = await observe({ ...this.context, reader: this.context.cache }, workload);
    const [key, now] = [workloadKey(workload), Date.now()];
    const state = observed && withRequests(classifyPods({ ...observed, record }, now), now);
    const tally = state && choosePod(state, unseen, this.tallies.get(key), now);
    if (tally && !dryRun) this.note(key, tally);
    return tally !== undefined;
  }

  private note(key: string, tally: Tally): void {
    for (const [other, { at }] of this.tallies) if (at < tally.at - FORGET_AFTER) this.tallies.delete(other);
    this.tallies.set(key, tally);
  }
}

function hasJustPassed({ history, isRecorded }: Offer, record: RestartRecord | undefined): boolean {
  return isRecorded && history !== undefined && hasPassed(history, record);
}

function annotate(annotations: Strings, revisions: ReadonlyMap<SourceId, number>): PatchOperation {
  const value = withRevisions(annotations[REVISIONS], revisions);
  return Object.keys(annotations).length > 0
    ? { op: 'add', path: `/metadata/annotations/${REVISIONS.replace('/', '~1')}`, value }
    : { op: 'add', path: '/metadata/annotations', value: { [REVISIONS]: value } };
}
