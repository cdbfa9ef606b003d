import type { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { HISTORIES, STAGED_CHANGES } from '../../kube/resources.js';
import { amendStagedChange } from '../../kube/restart/staged.js';
import { statusOfStagedChange } from '../../model/change/staged-status.js';
import { PlainError, UsageError } from '../../model/errors.js';
import type { SourceId } from '../../model/kube/reference.js';
import { historyName } from '../../model/source/history.js';
import {
  hasEdit,
  isForStagedChange,
  isStopped,
  withStagedRequest,
  type StagedChange,
  type StagedRequest,
} from '../../model/source/staged-change.js';
import { nameOfRequest, type RequestOptions } from '../../model/status/control.js';
import { isOver } from '../../model/status/status.js';
import { STAGED_CHANGE } from '../../workflows/contract.js';
import { stagedChangeId } from '../target.js';
import type { Rollout } from '../temporal/rollouts.js';

/** Shows and steers staged changes through their objects, so a request holds at once, with or without Temporal. */
export class StagedChanges {
  constructor(
    private readonly api: Api,
    private readonly cluster: string,
  ) {}

  /** None, for someone who may not see them. */
  async list(source?: SourceId): Promise<StagedChange[]> {
    const changes = (await this.api.list(STAGED_CHANGES, '').catch(ignore(403, 404))) ?? [];
    return changes.filter((change) => change.source === (source ?? change.source));
  }

  rolloutOf(change: StagedChange): Rollout {
    return { id: stagedChangeId(this.cluster, change), type: STAGED_CHANGE, ...statusOfStagedChange(change) };
  }

  async status(id: string): Promise<Rollout> {
    return this.rolloutOf(await this.find(id));
  }

  async send(id: string, request: StagedRequest): Promise<Rollout> {
    if (!isForStagedChange(request))
      throw new UsageError(
        `${nameOfRequest(request)} is for one namespace. Name it with -n, or several with -A and -l.`,
      );
    const change = await this.find(id);
    const { phase, reason } = statusOfStagedChange(change);
    const isRetry = request.control === 'resume' && isStopped(change);
    if (isOver(phase) && !isRetry)
      throw new PlainError(
        `The change of ${change.source} has already ended (${phase}), so ${request.control} does nothing.`,
      );
    const isMoot = request.control === 'resume' && !isRetry;
    const moot = `${change.source} is ${phase} (${reason}) and not paused as a whole, so resume does nothing. To resume namespaces that were paused by themselves, select them with -l.`;
    return isMoot ? { ...this.rolloutOf(change), warnings: [moot] } : this.store(change, request);
  }

  /** Each change of the source that waits for this namespace, or has failed in it, goes on without it. */
  async skipNamespace(source: SourceId, namespace: string, options: RequestOptions): Promise<Rollout[]> {
    const [changes, history] = await Promise.all([
      this.api.list(STAGED_CHANGES, ''),
      this.api.get(HISTORIES, namespace, historyName(source)),
    ]);
    const concerned = changes.filter((change) => {
      const isUnderWay = change.source === source && !isOver(statusOfStagedChange(change).phase);
      return (
        isUnderWay &&
        (change.joined.includes(namespace) || change.failure?.namespace === namespace || hasEdit(history, change))
      );
    });
    if (concerned.length === 0)
      throw new PlainError(`No staged change of ${source} waits for ${namespace}. See: rollkeeper status ${source} -A`);
    return Promise.all(concerned.map((change) => this.store(change, { ...options, control: 'skip', namespace })));
  }

  private async store(change: StagedChange, request: StagedRequest): Promise<Rollout> {
    const edit = (stored: StagedChange): { change: StagedChange } => ({
      change: withStagedRequest(stored, request, Date.now()),
    });
    return this.rolloutOf((await amendStagedChange(this.api, change.name, edit))?.change ?? change);
  }

  async find(id: string): Promise<StagedChange> {
    const changes = await this.api.list(STAGED_CHANGES, '');
    const found = changes.find((change) => stagedChangeId(this.cluster, change) === id);
    if (found) return found;
    throw new PlainError(`There is no staged change ${id}. See those that there are with: rollkeeper list -A`);
  }
}
