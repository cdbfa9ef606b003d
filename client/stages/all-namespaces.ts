import pMap from 'p-map';
import { HISTORIES, NAMESPACES } from '../../kube/resources.js';
import { PlainError, UsageError } from '../../model/errors.js';
import { withoutParts } from '../../model/inspect/overview.js';
import { parseSelector, type Selector } from '../../model/kube/labels.js';
import { nameOf } from '../../model/kube/object.js';
import { isSourceId, type SourceId } from '../../model/kube/reference.js';
import { historyName, type History } from '../../model/source/history.js';
import type { ControlRequest, Gate, RequestOptions } from '../../model/status/control.js';
import { isOver } from '../../model/status/status.js';
import { CHANGE, RESTART, STAGED_CHANGE, type Control } from '../../workflows/contract.js';
import type { Connections } from '../connections.js';
import type { TargetResolver } from '../resolver.js';
import type { WaitOptions, WaitResult } from '../restart/waiter.js';
import type { Undo } from '../rollback/revisions.js';
import type { Steering } from '../steering.js';
import type { Rollout } from '../temporal/rollouts.js';
import { attempted, type Attempted } from './attempted.js';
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
    this.selector = selector === undefined ? undefined : parseSelector(selector);
  }

  /** Changes and their parts, of one target or of all. */
  async list(target?: string): Promise<Rollout[]> {
    const wanted = target === undefined ? undefined : nameOf(await this.targets.target(target));
    const [rollouts, isSelected] = await Promise.all([this.steering.list(''), this.selection()]);
    return rollouts.filter((one) => one.target === (wanted ?? one.target) && isSelected(one));
  }

  /** One for each change. */
  async status(target: string): Promise<Rollout[]> {
    const rollouts = withoutParts(await this.list(target));
    if (rollouts.length > 0) return rollouts;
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

  /** Takes the source's latest staged change back, or else restores its last good revision wherever it has left that. */
  async undo(
    target: string,
    options: { confirm?: (announcement: string) => Promise<unknown> } = {},
  ): Promise<Attempted<Undo>[]> {
    const source = await this.source(target);
    const scope = { source, histories: await this.histories(source), isWhole: !this.selector };
    return undoEverywhere(this.to, this.steering, scope, options.confirm);
  }

  async wait(target: string, options: WaitOptions = {}): Promise<WaitResult> {
    const source = await this.source(target);
    return waitEverywhere(
      this.to,
      { source, histories: await this.histories(source), isWhole: !this.selector },
      options,
    );
  }

  private async send(target: string | undefined, request: ControlRequest): Promise<Attempted<Rollout>[]> {
    if (target === undefined && !this.selector)
      throw new UsageError('With -A, name a target, or select namespaces with -l.');
    // A staged change that has failed holds its edit even once no namespace has it.
    const isOpen = ({ type, phase, reason }: Rollout): boolean =>
      !isOver(phase) || (type === STAGED_CHANGE && reason === 'RolledBack' && request.control === 'resume');
    const listed = (await this.list(target)).filter((one) => [RESTART, CHANGE, STAGED_CHANGE].includes(one.type));
    const open = withoutParts(listed.filter(isOpen));
    const current = open.some(({ phase }) => !isOver(phase)) ? open.filter(({ phase }) => !isOver(phase)) : open;
    if (current.length === 0)
      throw new PlainError(
        `No rollout${target ? ` of ${target}` : ''} is under way in ${this.where}, so ${request.control} was not sent.`,
      );
    return pMap(current, (one) => attempted(one, this.steering.send(one.id, request)), { concurrency: CONCURRENCY });
  }

  private get where(): string {
    return this.selector ? 'the selected namespaces' : 'any namespace';
  }

  private async selection(): Promise<(object: { namespace: string }) => boolean> {
    if (!this.selector) return () => true;
    const names = new Set((await this.to.api.list(NAMESPACES, '', this.selector)).map(({ name }) => name));
    return ({ namespace }) => names.has(namespace);
  }

  private async source(target: string): Promise<SourceId> {
    const source = nameOf(await this.targets.target(target));
    if (isSourceId(source)) return source;
    throw new UsageError('With -A, name a ConfigMap or Secret, such as configmap/app.');
  }

  private async histories(source: SourceId): Promise<History[]> {
    const [{ items }, isSelected] = await Promise.all([
      this.to.api.listAll(HISTORIES, '', { fieldSelector: `metadata.name=${historyName(source)}` }),
      this.selection(),
    ]);
    const histories = items.filter(isSelected);
    if (histories.length > 0) return histories;
    throw new PlainError(`No workload in ${this.where} is known to read ${source}.`);
  }
}
