/** Every step but the last ends in a wait, which the workflow's own timer ends, or news of what it is about. */
import { partition } from '../collections.js';
import { overdueAt, type Pod } from '../kube/pod.js';
import { lastEditOf } from '../source/history.js';
import { VOLUME_LAG } from '../source/rereading.js';
import { isServing } from './classify.js';
import { detailsOf, factsOf } from './facts.js';
import { nextReading, servedAt } from './health/readings.js';
import { healthDeadline, replaceableUnreadyPods } from './health/replacements.js';
import { trustedAt } from './health/soak.js';
import { TOPICS, type RestartRecord, type Topic } from './record/record.js';
import { recordAfter } from './record/status.js';
import { rolloutState } from './state.js';
import { disrupts, healthOf, healthTimeout, type NextStep, type RolloutState } from './step.js';
import { suspectPods } from './strategies/batch.js';
import { HANDOVER } from './strategies/denials.js';
import { minReadyDeadlines } from './strategies/min-ready.js';
import { usesNativeUpdate } from './strategies/strategy.js';
import { CONFLICT_TIMEOUT } from './strategies/surge.js';
import { titleAfter, titleOfStep } from './timeline.js';

export interface Wait {
  /** For the timeline. */
  title: string;
  about: readonly Topic[];
  /** When time alone may change the next step, or Infinity. */
  until: number;
}

/** The record once this step is on it, and the wait that follows. An action is taken to go through. */
export function afterStep(state: RolloutState, step: NextStep): { record: RestartRecord; wait: Wait } {
  const { action } = step;
  const record = recordAfter(state, step);
  const after = rolloutState({ ...state, record }, state);
  const about = topicsOf(after, step);
  const title = disrupts(action) ? titleAfter(action) : titleOfStep(state, step);
  const deadlines = deadlinesOf(after, step, about).filter((time) => time > state.now);
  // The halt itself is what lets the broken pod of an ordered StatefulSet go, and no event tells of that.
  const hasFreedPod = replaceableUnreadyPods(after).length > replaceableUnreadyPods(state).length;
  const until = hasFreedPod ? state.now : Math.min(...deadlines);
  const wait = { title, about, until };
  if (!record.status || action.do === 'finish') return { record, wait };
  // The details of what an action brings about cannot be foreseen.
  const details = disrupts(action) ? undefined : detailsOf(after, about);
  const stored = { about, details, until: until === Infinity ? undefined : until };
  const status = { ...record.status, fingerprint: factsOf(after, about), wait: stored };
  return { record: { ...record, status }, wait };
}

function topicsOf(state: RolloutState, { action, about }: NextStep): Topic[] {
  const topics = new Set<Topic>(about ?? (action.do === 'queue' ? ['queue'] : ['pods', 'canary']));
  if (!about && state.checkpoint.refusal) topics.add('budgets');
  // Pods that have been taken are looked after through any wait.
  if (state.record.active) topics.add('pods');
  // A stale pod that is Ready between two crashes can go at the next.
  if (topics.has('pods') && !disrupts(action) && suspectPods(state).length > 0) topics.add('suspects');
  return TOPICS.filter((topic) => topics.has(topic));
}

function deadlinesOf(state: RolloutState, step: NextStep, about: readonly Topic[]): number[] {
  const { checkpoint, analysis } = state;
  const isTimed = disrupts(step.action) || step.action.do === 'watch' || step.reason === 'NativeRollout';
  return [
    Date.parse(step.until ?? ''),
    checkpoint.refusal?.retryAt ?? Infinity,
    ...(checkpoint.denied ?? []).flatMap(({ at, byWebhook }) =>
      byWebhook ? [at + HANDOVER, at + healthTimeout(state)] : [],
    ),
    ...(analysis.open.length > 0 ? [nextReading(state, step)?.at ?? Infinity, servedAt(state)] : []),
    ...(isTimed ? healthDeadlines(state) : []),
    ...(about.includes('pods') ? podDeadlines(state) : []),
  ];
}

function healthDeadlines(state: RolloutState): number[] {
  const { checkpoint, standard, stale, now } = state;
  // A pod that reloads its files is evidence only once they have been renewed.
  const renewals = stale.length === 0 ? standard.histories.map((history) => lastEditOf(history) + VOLUME_LAG) : [];
  return [
    healthDeadline(state),
    ...(checkpoint.batch?.isSurge ? [(checkpoint.health?.at ?? now) + CONFLICT_TIMEOUT] : []),
    ...renewals,
  ];
}

function podDeadlines(state: RolloutState): number[] {
  const { live, stale, upToDate, draining, soak } = state;
  const soaking = live.filter((pod) => healthOf(state, pod).is === 'Soaking');
  // A batch passes as a whole, and nothing goes before that. A native update trades each pod as it passes.
  const [batch, others] = partition(soaking, (pod) => upToDate.includes(pod) && !usesNativeUpdate(state));
  const endOfSoak = (pod: Pod): number => trustedAt(state, soak, pod);
  const endOfBatch = Math.max(...batch.map(endOfSoak));
  return [
    endOfBatch,
    ...others.map((pod) => Math.max(endOfBatch, endOfSoak(pod))),
    ...stale.filter((pod) => !isServing(state, pod)).map(({ createdAt }) => createdAt + healthTimeout(state)),
    ...draining.map(overdueAt),
    ...minReadyDeadlines(state),
  ];
}
