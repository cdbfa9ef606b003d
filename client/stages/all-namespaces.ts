import pMap from 'p-map';
import { ignore } from '../../kube/errors.js';
import { CONFIG_MAPS, HISTORIES, metadataOf, NAMESPACES, PROVIDER_CLASSES, SECRETS } from '../../kube/resources.js';
import { compareText, partition, sortedUnique } from '../../model/collections.js';
import { messageOf, PlainError, UsageError } from '../../model/errors.js';
import { withoutParts } from '../../model/inspect/overview.js';
import { formatSelector, parseSelector, type Selector } from '../../model/kube/labels.js';
import { nameOf } from '../../model/kube/object.js';
import { isSourceId, splitSource } from '../../model/kube/reference.js';
import { historyName } from '../../model/source/history.js';
import type { ControlRequest, Gate, RequestOptions } from '../../model/status/control.js';
import { isOver } from '../../model/status/status.js';
import type { Control } from '../../workflows/contract.js';
import type { Connections } from '../connections.js';
import type { TargetResolver } from '../resolver.js';
import type { WaitOptions, WaitResult } from '../restart/waiter.js';
import type { Undo } from '../rollback/revisions.js';
import type { Steering } from '../steering.js';
import { isWorkflowId } from '../target.js';
import type { Rollout } from '../temporal/rollouts.js';
import { attempted, type Attempted } from './attempted.js';
import type { Scope } from './scope.js';
import { undoEverywhere } from './undo.js';
import { waitEverywhere } from './wait.js';

const CONCURRENCY = 8;

/** The rollouts of all namespaces, or of those that a selector picks. With no selector, a staged change is one rollout. */
export class AllNamespaces {
  private readonly selector?: Selector;

  constructor(
    private readonly to: Connections,
    private readonly targets: TargetResolver,
    private readonly steering: Steering,
    selector?: string,
  ) {
    // An empty variable in a script would otherwise select them all.
    if (selector?.trim() === '') throw new UsageError('The selector is empty.');
    try {
      this.selector = selector === undefined ? undefined : parseSelector(selector);
    } catch (error) {
      throw new UsageError(`In the selector, ${messageOf(error)}.`);
    }
  }

  /** Changes and their parts, of one target or of all. */
  list(target?: string): Promise<Rollout[]> {
    return this.narrowed(this.steering.list(''), target);
  }

  /** One for each change: first the staged ones that are under way, then the other staged ones from the latest on. */
  async status(target: string): Promise<Rollout[]> {
    const rollouts = withoutParts(await this.list(target));
    const [staged, others] = partition(rollouts, ({ stages }) => stages !== undefined);
    const [open, ended] = partition(staged, isUnderWay);
    if (rollouts.length > 0)
      return [...open, ...ended.sort((a, b) => compareText(b.startedAt, a.startedAt)), ...others];
    throw new PlainError(
      `There is no rollout of ${target} in ${this.where}. See those that there are with: rollkeeper list -A`,
    );
  }

  /** To every pod rollout of the target that is under way. With a selector, there need be no target. */
  signal(
    target: string | undefined,
    control: Exclude<Control, 'yolo'>,
    options: RequestOptions = {},
  ): Promise<Attempted<Rollout>[]> {
    return this.send(target, { ...options, control });
  }

  skip(gate: Gate, target: string | undefined, options: RequestOptions = {}): Promise<Attempted<Rollout>[]> {
    if (!this.selector) throw new UsageError(`Select the namespaces in which to skip the ${gate}, with -l.`);
    return this.send(target, { ...options, control: 'skip', gate });
  }

  /**
   * Takes back a source's staged change, which its id names where there are several. With none, it restores the last
   * good revision wherever the source has left that.
   */
  async undo(
    target: string,
    options: { confirm?: (announcement: string) => Promise<unknown> } = {},
  ): Promise<Attempted<Undo>[]> {
    const change = isWorkflowId(target) ? await this.to.stagedChanges.find(target) : undefined;
    return undoEverywhere(this.to, this.steering, await this.scope(change?.source ?? target), { ...options, change });
  }

  async wait(target: string, options: WaitOptions = {}): Promise<WaitResult> {
    const change = isWorkflowId(target) ? await this.to.stagedChanges.find(target) : undefined;
    return waitEverywhere(this.to, await this.scope(change?.source ?? target), options);
  }

  private async send(target: string | undefined, request: ControlRequest): Promise<Attempted<Rollout>[]> {
    if (target === undefined && !this.selector)
      throw new UsageError('With -A, name a target, or select namespaces with -l.');
    // Temporal knows nothing of the namespaces that wait for their stage.
    const listed = await this.narrowed(this.to.records.list(''), target);
    const current = request.control === 'resume' ? toResume(listed) : withoutParts(listed.filter(isUnderWay));
    if (current.length === 0)
      throw new PlainError(
        `No rollout${target ? ` of ${target}` : ''} is under way in ${this.where}, so ${request.control} was not sent.`,
      );
    return pMap(current, (one) => attempted(one, this.steering.send(one.id, request)), { concurrency: CONCURRENCY });
  }

  private async narrowed(listing: Promise<Rollout[]>, target: string | undefined): Promise<Rollout[]> {
    const [rollouts, isSelected, wanted] = await Promise.all([
      listing,
      this.selection(),
      target === undefined ? undefined : this.targets.target(target).then(nameOf),
    ]);
    return rollouts.filter((one) => one.target === (wanted ?? one.target) && isSelected(one));
  }

  private get where(): string {
    return this.selector ? 'the selected namespaces' : 'any namespace';
  }

  private async selection(): Promise<(object: { namespace: string }) => boolean> {
    if (!this.selector) return () => true;
    const names = new Set((await this.to.api.list(NAMESPACES, '', this.selector)).map(({ name }) => name));
    if (names.size === 0) throw new PlainError(`No namespace has the labels ${formatSelector(this.selector)}.`);
    return ({ namespace }) => names.has(namespace);
  }

  private async scope(target: string): Promise<Scope> {
    const source = nameOf(await this.targets.target(target));
    if (!isSourceId(source)) throw new UsageError('With -A, name a ConfigMap or Secret, such as configmap/app.');
    const { api } = this.to;
    const { kind, name } = splitSource(source);
    const at = { configmap: CONFIG_MAPS, secret: SECRETS, secretproviderclass: PROVIDER_CLASSES }[kind];
    const [recorded, present, isSelected] = await Promise.all([
      api.listAll(HISTORIES, '', { fieldSelector: `metadata.name=${historyName(source)}` }),
      api.listAll(metadataOf(at), '', { fieldSelector: `metadata.name=${name}` }).catch(ignore(403, 404)),
      this.selection(),
    ]);
    const namespaces = sortedUnique(
      [...recorded.items, ...(present?.items ?? [])].filter(isSelected).map(({ namespace }) => namespace),
    );
    if (namespaces.length === 0) throw new PlainError(`There is no ${source} in ${this.where}.`);
    return { source, namespaces, histories: recorded.items.filter(isSelected), isWhole: !this.selector };
  }
}

function isUnderWay({ phase }: Rollout): boolean {
  return !isOver(phase);
}

/** A pause is lifted before a failure or a cancel is. What a namespace of a staged change has paused by itself stays so. */
function toResume(listed: Rollout[]): Rollout[] {
  const open = withoutParts(listed.filter(isUnderWay));
  const isPaused = ({ reason }: Rollout): boolean => reason === 'PauseRequested';
  if (open.some(isPaused)) return open.filter((one) => !one.stages || isPaused(one));
  const stopped = listed.filter(
    ({ stages, reason }) => stages && ['StageFailed', 'RolledBack', 'CancelRequested'].includes(reason),
  );
  return stopped.length > 0 ? stopped : open;
}
