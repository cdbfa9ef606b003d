import { randomBytes } from 'node:crypto';
import type { ApplyPlan } from '../activities/apply/plan.js';
import { Stage } from '../activities/apply/stage.js';
import type { Api } from '../kube/api.js';
import { hasCode } from '../kube/errors.js';
import type { ObjectResult } from '../model/apply/result.js';
import { membersOf, setNameSchema } from '../model/apply/set.js';
import { MINUTE } from '../model/duration.js';
import { describeIssues, messageOf, PlainError, UsageError } from '../model/errors.js';
import type { Manifest } from '../model/manifest/objects.js';
import type { State } from '../model/status.js';
import { APPLY, CHECK_APPLY, PREVIEW_APPLY, type ApplyInput } from '../workflows/contract.js';
import type { Rollouts } from './rollouts.js';

export interface ApplyOptions {
  /** Names the set. What was applied under a name before, and is not now, can be pruned. */
  name: string;
  force?: boolean;
  prune?: boolean;
  /** End only when the objects are ready. */
  wait?: boolean;
  timeout?: number;
  /** `NAMESPACE/NAME` of the account whose rights apply. */
  serviceAccount?: string;
  /** How webhooks say that a field is immutable. */
  immutableWording?: string[];
}

const DEFAULT_APPLY_TIMEOUT = 5 * MINUTE;

/** Stages a set in the cluster, and hands a worker the reference. */
export class Applier {
  constructor(
    private readonly api: Api,
    private readonly rollouts: Rollouts,
    private readonly namespaces: { current: string; system: string },
  ) {}

  /** Returns the workflow's id. */
  async start(manifests: readonly Manifest[], options: ApplyOptions): Promise<string> {
    const { rollouts } = this;
    const id = rollouts.idOf(APPLY, { kind: APPLY, namespace: '', name: options.name });
    const busy = new PlainError(
      `An apply of ${options.name} is running. Follow it with: rollkeeper status apply/${options.name} --watch`,
    );
    if (await rollouts.isRunning(id)) throw busy;
    // A worker that may not apply could not clear the stage either.
    const stage = await this.stage(manifests, options, false);
    const { refusal } = await rollouts
      .ask<{ refusal?: string }>(CHECK_APPLY, stage.ref, MINUTE)
      .catch((error: unknown) => ({ refusal: messageOf(error) }));
    if (refusal) {
      await stage.remove();
      throw new PlainError(refusal);
    }
    const input: ApplyInput = { cluster: rollouts.cluster, stage: stage.ref };
    if (await rollouts.start(APPLY, id, `Apply the set ${options.name}`, input)) return id;
    await stage.remove();
    throw busy;
  }

  async preview(manifests: readonly Manifest[], options: ApplyOptions): Promise<ObjectResult[]> {
    const stage = await this.stage(manifests, options, true);
    const plan = await this.rollouts
      .ask<ApplyPlan | { state: State }>(PREVIEW_APPLY, stage.ref, 10 * MINUTE)
      .catch(async (error: unknown) => {
        await stage.remove();
        throw error;
      });
    if (!('state' in plan)) return plan.results;
    await stage.remove();
    throw new PlainError(plan.state.message.replace(/^Trying again/, 'Cannot apply now'));
  }

  private async stage(manifests: readonly Manifest[], options: ApplyOptions, dryRun: boolean): Promise<Stage> {
    const {
      name,
      force = false,
      prune = false,
      wait = false,
      timeout = DEFAULT_APPLY_TIMEOUT,
      immutableWording = [],
    } = options;
    const { error } = setNameSchema.safeParse(name);
    if (error) throw new UsageError(`${JSON.stringify(name)} cannot name a set: ${describeIssues(error).join()}.`);
    if (immutableWording.some((wording) => wording.trim().length < 4))
      throw new UsageError('An immutable wording needs at least 4 characters.');
    if (manifests.length === 0)
      throw new PlainError(`The input holds no object${prune ? ', and an empty set prunes nothing' : ''}.`);
    const [namespace = this.namespaces.system, serviceAccount] = parseAccount(options.serviceAccount);
    const stage = new Stage(this.api, { set: name, namespace, id: randomBytes(6).toString('hex') });
    const members = membersOf(manifests, this.namespaces.current, stage.owner);

    await this.rollouts.requireWorker();
    try {
      await stage.store({
        format: 1,
        name,
        serviceAccount,
        dryRun,
        force,
        prune,
        wait,
        timeout,
        wordings: immutableWording,
        members,
      });
    } catch (error) {
      await stage.remove().catch(() => undefined);
      throw hasCode(error, 403, 404)
        ? new PlainError(`Cannot stage the set in namespace ${namespace}: ${error.message}`)
        : error;
    }
    return stage;
  }
}

function parseAccount(text: string | undefined): string[] {
  if (text === undefined) return [];
  if (/^[a-z0-9-]+\/[a-z0-9.-]+$/.test(text)) return text.split('/');
  throw new UsageError(`${JSON.stringify(text)} is not a service account's NAMESPACE/NAME.`);
}
