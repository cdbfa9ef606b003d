import { upperFirst } from 'es-toolkit/string/upperFirst';
import { randomBytes } from 'node:crypto';
import type { ApplyPlan } from '../../activities/apply/index.js';
import type { Api } from '../../kube/api.js';
import { Stage } from '../../kube/apply/stage.js';
import { hasCode } from '../../kube/errors.js';
import { definitionOf } from '../../model/apply/definition.js';
import { describeObject, type ObjectResult } from '../../model/apply/result.js';
import { membersOf, setNameSchema, type SetMember } from '../../model/apply/set.js';
import { MINUTE } from '../../model/duration.js';
import { describeIssues, messageOf, PlainError, UsageError } from '../../model/errors.js';
import { knownKind } from '../../model/kube/kinds.js';
import type { Manifest } from '../../model/manifest/objects.js';
import type { RequestOptions } from '../../model/status/control.js';
import type { State } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import { APPLY, CHECK_APPLY, PREVIEW_APPLY, type ApplyInput } from '../../workflows/contract.js';
import { splitTarget } from '../target.js';
import type { Rollouts } from '../temporal/rollouts.js';

export interface ApplyOptions extends RequestOptions {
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
  /** Kinds, as `Kind` or `Kind.group`, that count as ready as soon as they are written. */
  skipWait?: string[];
  /** Refuse objects that name another namespace than the client's, as `kubectl -n` does. */
  enforceNamespace?: boolean;
}

export type DeleteOptions = Pick<ApplyOptions, 'timeout' | 'serviceAccount'> & RequestOptions;

/** In the place of manifests: the set is to be removed. No input, however empty, can be taken for that. */
export const DELETION = Symbol('deletion');
type Content = readonly Manifest[] | typeof DELETION;

/** A deletion is an apply of nothing that prunes, so it shares the set's lock, its status and its safeguards. */
export function deletionOf(target: string, { timeout, serviceAccount }: DeleteOptions): ApplyOptions {
  const { kind, name } = target.includes('/') ? splitTarget(target) : { kind: '', name: target };
  if (knownKind(kind) !== APPLY)
    throw new UsageError('Only a set can be deleted, as apply/NAME. Delete anything else with kubectl.');
  return { name, prune: true, timeout, serviceAccount };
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
  async start(manifests: Content, options: ApplyOptions, asked: RequestOptions): Promise<string> {
    const { rollouts } = this;
    const target = { kind: APPLY, namespace: '', name: options.name };
    const id = rollouts.idOf(APPLY, target);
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
      throw new PlainError(refusal.replace(/^Cannot apply/, `Cannot ${verbOf(manifests)}`));
    }
    const input: ApplyInput = { cluster: rollouts.cluster, stage: stage.ref, asked };
    if (await rollouts.start(APPLY, target, `${upperFirst(verbOf(manifests))} the set ${options.name}`, input))
      return id;
    await stage.remove();
    throw busy;
  }

  async preview(manifests: Content, options: ApplyOptions): Promise<ObjectResult[]> {
    const stage = await this.stage(manifests, options, true);
    const plan = await this.rollouts
      .ask<ApplyPlan | { state: State }>(PREVIEW_APPLY, stage.ref, 10 * MINUTE)
      .catch(async (error: unknown) => {
        await stage.remove();
        throw error;
      });
    if (!('state' in plan)) return plan.results;
    await stage.remove();
    throw new PlainError(
      plan.state.message
        .replace(/^Trying again/, 'Cannot apply now')
        .replace(/^Cannot apply/, `Cannot ${verbOf(manifests)}`),
    );
  }

  private async stage(manifests: Content, options: ApplyOptions, dryRun: boolean): Promise<Stage> {
    const {
      name,
      force = false,
      prune = false,
      wait = false,
      timeout = DEFAULT_APPLY_TIMEOUT,
      immutableWording = [],
      skipWait = [],
    } = options;
    const { error } = setNameSchema.safeParse(name);
    if (error) throw new UsageError(`${JSON.stringify(name)} cannot name a set: ${describeIssues(error).join()}.`);
    if (immutableWording.some((wording) => wording.trim().length < 4))
      throw new UsageError('An immutable wording needs at least 4 characters.');
    const isDeletion = manifests === DELETION;
    if (!isDeletion && manifests.length === 0)
      throw new PlainError(`The input holds no object${prune ? ', and an empty set prunes nothing' : ''}.`);
    const [namespace = this.namespaces.system, serviceAccount] = parseAccount(options.serviceAccount);
    const stage = new Stage(this.api, { set: name, namespace, id: randomBytes(6).toString('hex') });
    const members = isDeletion ? [] : membersOf(manifests, this.namespaces.current, stage.owner);
    if (options.enforceNamespace) await this.refuseStrays(members);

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
        skipWait,
        isDeletion,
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

  /** The namespace of an object whose kind has none is passed over, as the server does. */
  private async refuseStrays(members: readonly SetMember[]): Promise<void> {
    const { current } = this.namespaces;
    const strays: string[] = [];
    for (const member of members.filter(({ namespace }) => namespace !== current)) {
      const scope = (await this.api.discovery.find(member.apiVersion, member.kind)) ?? definitionOf(member, members);
      if (scope?.namespaced ?? true) strays.push(describeObject(member));
    }
    if (strays.length > 0)
      throw new PlainError(
        `The set has ${enumerate(strays)}, outside -n ${current}. Change the manifests, or leave out -n: each ` +
          "object then goes to the namespace that it names, or else to the context's.",
      );
  }
}

function verbOf(content: Content): string {
  return content === DELETION ? 'delete' : 'apply';
}

function parseAccount(text: string | undefined): string[] {
  if (text === undefined) return [];
  if (/^[a-z0-9-]+\/[a-z0-9.-]+$/.test(text)) return text.split('/');
  throw new UsageError(`${JSON.stringify(text)} is not a service account's NAMESPACE/NAME.`);
}
