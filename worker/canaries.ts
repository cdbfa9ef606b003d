import { distinctWorkloads } from '../activities/restart/consumers.js';
import { look, readPolicy } from '../activities/restart/look.js';
import { ownerOf } from '../activities/restart/owners.js';
import type { Reader } from '../kube/api.js';
import { ignore } from '../kube/errors.js';
import { BUDGETS, CONFIGS, HISTORIES, RECORDS } from '../kube/resources.js';
import { fingerprint } from '../model/fingerprint.js';
import { historyManifest, pinnedPods, type History } from '../model/history.js';
import { judgeTrial } from '../model/restart/canary.js';
import { situate } from '../model/restart/decide.js';
import { isCanary } from '../model/restart/gates.js';
import type { Situation } from '../model/restart/verdict.js';
import { currentTrial, trialSchema, type Trial } from '../model/trial.js';
import { workQueue, type LoopContext } from './context.js';
import type { Usage } from './usage.js';

const LOOK_EVERY = 500;

/** Chooses a canary for each change that needs one, and writes the verdict on it into the source's history. */
export function judgeCanaries(context: LoopContext, usage: Usage): void {
  const { api, cache } = context;
  // One at a time, so that each choice knows of those before it.
  const queue = workQueue(context, 'canaries', 1, async (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const cached = cache.of(HISTORIES).get(namespace, name);
    const { canary, yolo } = await readPolicy({ ...context, reader: cache });
    if (!cached || !isOnTrial(cached) || !canary || yolo) return;
    const hint = await judge(cached, cache);
    if (hint.isAwaited) queue.add(key, LOOK_EVERY);
    if (isSame(hint.trial, currentTrial(cached))) return;

    // The history is read before the canary, so the write fails if the canary has acted since.
    const history = await api.get(HISTORIES, namespace, name);
    if (!history || !isOnTrial(history)) return;
    const { trial } = await judge(history, api);
    if (!isSame(trial, currentTrial(history)))
      await api.save(HISTORIES, history, historyManifest({ ...history, trial })).catch(ignore(409));
  });

  /** The canary is read through `reader`, and the other consumers from the cache. */
  async function judge(history: History, reader: Reader): Promise<{ trial: Trial; isAwaited: boolean }> {
    const { namespace, source } = history;
    const canary = history.trial?.canary;
    const owners = await Promise.all(
      pinnedPods(history)
        .flatMap((uid) => usage.pod(uid) ?? [])
        .map((pod) => ownerOf(cache, pod)),
    );
    const consumers: Situation[] = [];
    for (const ref of distinctWorkloads([...owners, canary && { ...canary, namespace }])) {
      const view = await look({ ...context, reader: canary && isCanary(canary, ref) ? reader : cache }, ref);
      const sources = view?.sources.map((one) => (one.id === source ? { ...one, history } : one)) ?? [];
      if (view) consumers.push(situate({ ...view, sources }, { now: Date.now(), timing: context.timing }));
    }
    return {
      trial: judgeTrial(history, consumers, cache.of(BUDGETS).list(namespace)),
      isAwaited: consumers.some(({ stale, record, revision }) => stale.length > 0 && record.cancelled !== revision),
    };
  }

  const consider = (history: History): void => {
    if (isOnTrial(history)) queue.add(`${history.namespace}/${history.name}`);
  };
  cache.of(HISTORIES).observe(consider);
  cache.of(CONFIGS).subscribe(() => cache.of(HISTORIES).list().forEach(consider));
  cache.of(RECORDS).subscribe(({ namespace, status }) => {
    if (status?.reason === 'AwaitingCanary') cache.of(HISTORIES).list(namespace).forEach(consider);
  });
}

function isOnTrial(history: History): boolean {
  return history.pins.length > 0 && !currentTrial(history).passed;
}

function isSame(a: Trial, b: Trial): boolean {
  return fingerprint(trialSchema.parse(a)) === fingerprint(trialSchema.parse(b));
}
