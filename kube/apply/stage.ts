import type { Api } from '../api.js';
import { Blobs } from '../blobs.js';
import { SET_ANNOTATION, stagedSetSchema, type StagedSet } from '../../model/apply/set.js';
import { HOUR } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { Strings } from '../../model/kube/object.js';

/** All that Temporal knows of a set: its name, and where it is staged. */
export interface StageRef {
  set: string;
  namespace: string;
  id: string;
}

/** Time for a person to fetch a snapshot that a terminated workflow left behind. */
const KEEP_LEFTOVERS = 24 * HOUR;

/** The manifests of one apply, and the snapshots of what it replaces, as they are kept in the cluster. */
export class Stage {
  private readonly blobs: Blobs;
  private readonly labels: Strings;
  private readonly name: string;

  constructor(
    api: Api,
    readonly ref: StageRef,
  ) {
    this.blobs = new Blobs(api, ref.namespace);
    this.labels = { [SET_ANNOTATION]: ref.set };
    this.name = `rollkeeper-${ref.set}-${ref.id}`;
  }

  /** The value of the set's annotation on its objects. */
  get owner(): string {
    return `${this.ref.namespace}/${this.ref.set}`;
  }

  store(set: StagedSet): Promise<void> {
    return this.blobs.store(this.name, JSON.stringify(set), this.labels);
  }

  async load(): Promise<StagedSet> {
    const text = await this.blobs.load(this.name);
    const set = await Promise.resolve(text ?? '')
      .then((json) => stagedSetSchema.parse(JSON.parse(json)))
      .catch(() => undefined);
    if (set?.name === this.ref.set) return set;
    throw new PlainError(`namespace ${this.ref.namespace} holds no staged set ${this.name} that this worker can read`);
  }

  snapshotName(index: number): string {
    return `${this.name}.snapshot-${index}`;
  }

  async storeSnapshot(index: number, json: string): Promise<void> {
    await this.blobs.remove(this.labels, ({ name }) => name.startsWith(`${this.snapshotName(index)}.`));
    await this.blobs.store(this.snapshotName(index), json, this.labels);
  }

  loadSnapshot(index: number): Promise<string | undefined> {
    return this.blobs.load(this.snapshotName(index));
  }

  remove(): Promise<void> {
    return this.blobs.remove(this.labels, ({ name }) => name.startsWith(`${this.name}.`));
  }

  /** Removes what earlier applies of this set left behind. Only the running apply may: an old stage could be its own. */
  sweep(): Promise<void> {
    return this.blobs.remove(this.labels, ({ createdAt }) => Date.now() - createdAt > KEEP_LEFTOVERS);
  }
}
