import { setTimeout as sleep } from 'node:timers/promises';
import { retryConflicts, type Reader } from '../../kube/api.js';
import { KubeError } from '../../kube/errors.js';
import { BUDGETS } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { nameOf } from '../../model/object.js';
import type { Pod } from '../../model/pod.js';
import type { Policy } from '../../model/policy.js';
import { decide, situate } from '../../model/restart/decide.js';
import { queued } from '../../model/restart/gates.js';
import {
  disrupts,
  finish,
  wait,
  type Decision,
  type Memory,
  type Situation,
  type Verdict,
} from '../../model/restart/verdict.js';
import { command, type Progress, type State } from '../../model/status.js';
import type { WorkloadRef } from '../../model/workload.js';
import { act, blocked, probe } from './act.js';
import { Alarm } from './alarm.js';
import { journal } from './journal.js';
import { look } from './look.js';
import type { Tools } from './tools.js';

export interface TurnRequest {
  workload: WorkloadRef;
  memory?: Memory;
  rushed: boolean;
  paused: boolean;
  /** It has asked for a slot, and has none yet. */
  queued?: boolean;
}

/** A verdict as the workflow gets it: without the pods, so that history does not grow with them. */
export interface Assessment {
  next: 'act' | 'watch' | 'wait' | 'finish';
  state: State;
  progress?: Progress;
  memory?: Memory;
  /** Acting takes one of this many slots. 0 means that it takes none. */
  limit: number;
  /** Set when there is a webhook: how long a block must last to be told of. */
  blockedAfter?: number;
}

interface Judged {
  situation: Situation;
  verdict: Verdict;
}

/**
 * The API server is asked this often during a wait, in case the cache has gone deaf. With no progress in
 * that time, the workflow is told what it is waiting for.
 */
const REPORT_AFTER = 10 * SECOND;
/** A budget's status trails its pods by a moment. */
const BUDGET_LAG = 500;

/** One activity's worth of a rollout. Every action follows from a look at the API server itself. */
export class Turn {
  private memory?: Memory;
  private progress?: Progress;
  private policy?: Policy;

  constructor(
    private readonly tools: Tools,
    private readonly request: TurnRequest,
  ) {
    this.memory = request.memory;
  }

  /** Says what is next, and disrupts nothing. */
  assess(): Promise<Assessment> {
    return this.guard(async () => {
      const hint = this.isOpening ? await this.judge(this.tools.cache) : undefined;
      const judged = hint && nextOf(hint.verdict) === 'act' ? this.trust(hint) : await this.judge();
      const hasBudgets = this.tools.cache.of(BUDGETS).list(this.request.workload.namespace).length > 0;
      const refusal = hasBudgets && judged && (await probe(this.tools.api, judged.verdict.step));
      if (refusal) return this.report(judged, blocked(judged.situation, refusal));
      const mustQueue = judged && nextOf(judged.verdict) === 'act' && this.request.queued && this.limit > 0;
      return this.report(judged, mustQueue ? queued(judged.situation) : undefined);
    });
  }

  /** Replaces one batch, if one is due and `mayAct`, and follows the replacements until there is news. */
  advance(mayAct: boolean, signal: AbortSignal): Promise<Assessment> {
    let actions = mayAct ? 1 : 0;
    return this.guard(async () => {
      for (let patient = true; ; patient = false) {
        const judged = await this.judge();
        if (!judged) return this.report(judged);
        const { situation, verdict } = judged;
        if (verdict.step.do === 'watch') return this.follow(situation, [], signal);
        if (actions === 0 || nextOf(verdict) !== 'act') return this.report(judged);

        const noted = { ...situation, record: await journal(this.tools, situation, verdict) };
        actions--;
        const taken = await act(this.tools, noted, verdict.step);
        if (Array.isArray(taken))
          return verdict.step.do === 'delete' ? this.assess() : this.follow(noted, taken, signal);
        if (!patient) return this.report({ situation: noted, verdict }, blocked(noted, taken));
        actions++;
        await sleep(BUDGET_LAG);
      }
    });
  }

  private async follow({ workload }: Situation, taken: Pod[], signal: AbortSignal): Promise<Assessment> {
    const gone = new Set(taken.map(({ uid }) => uid));
    const alarm = new Alarm(this.tools.cache, workload);
    const began = Date.now();
    try {
      for (let asked = began, cost = 0; ;) {
        await alarm.next(cost * 10);
        signal.throwIfAborted();
        const start = performance.now();
        const hint = await this.judge(this.tools.cache);
        cost = Math.min(performance.now() - start, 20);
        const isQuiet =
          hint && (hint.verdict.step.do === 'watch' || hint.situation.live.some(({ uid }) => gone.has(uid)));
        if (isQuiet && Date.now() - asked < REPORT_AFTER) continue;
        if (!isQuiet && hint?.verdict.step.do === 'evict' && taken.length > 0)
          return await this.report(this.trust(hint));

        asked = Date.now();
        const judged = await this.judge();
        const stalled = asked - Math.max(began, this.memory?.health?.at ?? 0) >= REPORT_AFTER;
        if (judged?.verdict.step.do !== 'watch' || stalled) return await this.report(judged);
      }
    } finally {
      alarm.close();
    }
  }

  /** A look at the cache is only a hint, and leaves no trace in the memory. */
  private async judge(cache?: Reader): Promise<Judged | undefined> {
    const { tools, request } = this;
    const view = await look({ ...tools, reader: cache ?? tools.live }, request.workload);
    if (!view) return undefined;
    const situation = situate(view, {
      now: Date.now(),
      timing: tools.timing,
      rushed: request.rushed,
      memory: this.memory,
    });
    const verdict = decide(situation);
    if (request.paused && verdict.step.do !== 'finish') {
      const resume = command('resume', nameOf(view.workload), view.workload.namespace);
      Object.assign(verdict, wait('PauseRequested', `Paused by request. Go on with: ${resume}`));
      verdict.memory.health = undefined;
    }
    if (!cache) [this.memory, this.progress, this.policy] = [verdict.memory, verdict.progress, view.policy];
    return { situation, verdict };
  }

  /** A hint that a batch is due is enough to ask for one, since the turn that takes it looks for itself. */
  private trust(hint: Judged): Judged {
    [this.progress, this.policy] = [hint.verdict.progress, hint.situation.policy];
    return hint;
  }

  /** Nothing has happened yet but the debounce. */
  private get isOpening(): boolean {
    const { memory, queued } = this.request;
    return !queued && (!memory || memory.gatheringSince !== undefined);
  }

  private async report(judged: Judged | undefined, instead?: Decision): Promise<Assessment> {
    if (!judged)
      return this.assessment(finish('WorkloadDeleted', `${nameOf(this.request.workload)} no longer exists.`));
    const decision = instead ?? judged.verdict;
    // An action is put on the record by the turn that takes it.
    if (nextOf(decision) !== 'act') await journal(this.tools, judged.situation, decision);
    return this.assessment(decision);
  }

  private assessment(decision: Decision): Assessment {
    const { reason, message, until } = decision;
    const { progress, memory, limit } = this;
    const waits = this.policy?.webhooks.map(({ blockedAfter }) => blockedAfter) ?? [];
    const blockedAfter = waits.length > 0 ? Math.min(...waits) : undefined;
    return { next: nextOf(decision), state: { reason, message, until }, progress, memory, limit, blockedAfter };
  }

  private get limit(): number {
    return this.request.rushed || this.policy?.yolo ? 0 : (this.policy?.maxConcurrent ?? 0);
  }

  /** Trouble with the API server is an outcome like any other: it shows in the status and holds no activity slot. */
  private async guard(work: () => Promise<Assessment>): Promise<Assessment> {
    try {
      return await retryConflicts(work);
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      return this.assessment(
        error.isTransient || error.code === 409
          ? wait('ApiUnavailable', `Trying again: ${error.message}.`)
          : wait('Refused', `The API server refused: ${error.message}. The rollout goes on when that is mended.`),
      );
    }
  }
}

function nextOf({ step }: Decision): Assessment['next'] {
  return disrupts(step) ? 'act' : step.do;
}
