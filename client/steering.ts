import { once } from 'es-toolkit';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { compareText, partition } from '../model/collections.js';
import { SECOND } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { byNeed } from '../model/inspect/overview.js';
import { nameOf } from '../model/kube/object.js';
import { whyNoEffect } from '../model/restart/gates/effect.js';
import { nameOfRequest, readOptions, type ControlRequest, type RequestOptions } from '../model/status/control.js';
import { isOver, phaseOf } from '../model/status/status.js';
import { CHANGE, RESTART, STAGED_CHANGE } from '../workflows/contract.js';
import type { Connections } from './connections.js';
import { NoWorkerError } from './errors.js';
import type { TargetResolver } from './resolver.js';
import { findBacklog, type Backlog } from './restart/backlog.js';
import { readingOnce, type ClientReaders } from './restart/readers.js';
import { splitId } from './target.js';
import type { Rollout } from './temporal/rollouts.js';

/** Neither a request nor a status waits longer than this for a second opinion. */
const BRIEFLY = 3 * SECOND;
/** A listing looks for newer edits behind this many of the rollouts that have ended. */
const MOST_CHECKED = 100;
const MOST_SAMPLED = 8;

/** Shows rollouts, and brings people's requests to them. */
export class Steering {
  constructor(
    private readonly to: Connections,
    private readonly targets: TargetResolver,
  ) {}

  /** What has no namespace is listed too. */
  async list(namespace: string): Promise<Rollout[]> {
    const listed = await (await this.to.channel()).list(namespace);
    const readers = once(async () => readingOnce(await this.readers()));
    const ended = listed.filter(({ phase }) => isOver(phase)).sort((a, b) => compareText(b.startedAt, a.startedAt));
    // Hundreds of namespaces may be parts of one staged change, and a few of them speak for the rest.
    const [parts, others] = partition(ended, ({ stage }) => namespace === '' && stage !== undefined);
    const samples = parts.filter(({ type }) => type === CHANGE).slice(0, MOST_SAMPLED);
    const recent = new Set([...others.slice(0, MOST_CHECKED), ...samples]);
    const current = async (rollout: Rollout): Promise<Rollout> => {
      const backlog = recent.has(rollout) ? await this.backlogOf(rollout, readers) : undefined;
      return backlog?.state
        ? {
            ...notBegun(rollout, backlog),
            partOf: rollout.type === RESTART ? rollout.partOf : undefined,
            pods: rollout.pods,
          }
        : rollout;
    };
    return byNeed(await pMap(listed, current, { concurrency: 8 }), Date.now());
  }

  /** A rollout that has ended says nothing of a newer edit, so the cluster is asked whether there is one. */
  async status(target: string): Promise<Rollout> {
    const id = await this.targets.id(target);
    if (splitId(id).type === STAGED_CHANGE) return this.to.stagedChanges.status(id);
    const rollout = await (await this.to.channel()).status(id);
    if (rollout && !isOver(rollout.phase)) return rollout;
    const { type, namespace, ...named } = splitId(id);
    const about = { id, type, target: rollout?.target ?? nameOf(named), namespace };
    const backlog = await this.backlogOf(about, () => this.readers());
    if (backlog?.state) return notBegun(about, backlog);
    if (rollout) return withWarnings(rollout, backlog?.warnings);
    throw new PlainError(
      `There is no rollout of ${target}${namespace ? ` in namespace ${namespace}` : ''}. See those that there are with: rollkeeper list ${namespace ? `-n ${namespace}` : '-A'}`,
    );
  }

  async send(target: string, { control, gate, ...options }: ControlRequest): Promise<Rollout> {
    const id = await this.targets.id(target);
    if (splitId(id).type === STAGED_CHANGE)
      return this.to.stagedChanges.send(id, { control, gate, ...(await this.sign(options)) });
    const channel = await this.to.channel();
    const [signed, before] = await Promise.all([
      this.sign(options),
      Promise.race([channel.status(id).catch(() => undefined), sleep(BRIEFLY, undefined, { ref: false })]),
    ]);
    const request = { control, gate, ...signed };
    const name = nameOfRequest(request);
    if (await channel.signal(id, request)) {
      const moot = before && whyNoEffect(before, request);
      return withWarnings(await this.confirm(id, name), moot ? [moot] : []);
    }
    const { phase, message } = await this.status(target);
    if (isOver(phase))
      throw new PlainError(`The rollout of ${target} has already ended (${phase}), so ${name} does nothing.`);
    throw new PlainError(`The rollout of ${target} has yet to begin, so ${name} was not sent. ${message}`);
  }

  /** The options as they are stored, with the name of whoever asks. */
  async sign(options: RequestOptions): Promise<RequestOptions> {
    return readOptions({ ...options, by: options.by ?? (await this.to.user()) });
  }

  /** Temporal takes a request whether or not a worker is there to act on it. */
  async confirm(id: string, request: string): Promise<Rollout> {
    try {
      return await this.status(id);
    } catch (error) {
      if (!(error instanceof NoWorkerError)) throw error;
      throw new NoWorkerError(`The ${request} is stored and takes effect when a worker runs. ${error.message}`);
    }
  }

  private async backlogOf(about: About, readers: () => Promise<ClientReaders>): Promise<Backlog | undefined> {
    if (about.type !== RESTART && about.type !== CHANGE) return undefined;
    try {
      return await findBacklog(await readers(), await this.targets.subject(about.target, about.namespace));
    } catch (error) {
      // Temporal can be reached without the cluster, and a viewer may not read histories.
      if (!(error instanceof PlainError)) throw error;
      return { warnings: [`There may be a newer edit, since the cluster could not be asked: ${error.message}`] };
    }
  }

  private readers(): Promise<ClientReaders> {
    return this.to.readers(this.to.api.with({ timeout: BRIEFLY }));
  }
}

type About = Pick<Rollout, 'id' | 'type' | 'target' | 'namespace'>;

function notBegun({ id, type, target, namespace }: About, { state, warnings }: Backlog): Rollout {
  const { reason = 'Starting', message = '' } = state ?? {};
  const startedAt = new Date().toISOString();
  const status = { phase: phaseOf(reason), reason, message, progress: { done: 0, total: 0 } };
  return withWarnings({ id, type, target, namespace, startedAt, ...status }, warnings);
}

export function withWarnings(rollout: Rollout, warnings: string[] = []): Rollout {
  return warnings.length > 0 ? { ...rollout, warnings: [...warnings, ...(rollout.warnings ?? [])] } : rollout;
}
