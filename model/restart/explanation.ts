import { sortedUnique } from '../collections.js';
import { nameOf } from '../object.js';
import { whyExcluded } from '../policy.js';
import { isOpen } from '../record.js';
import { readsOfSource } from '../selection.js';
import { phaseOf, type Phase, type State } from '../status.js';
import { decide } from './decide.js';
import { allReads, whySkipped, type SourceView } from './survey.js';
import type { Situation } from './verdict.js';

/** Why a workload is, or is not, being restarted. */
export interface Explanation extends State {
  workload: string;
  namespace: string;
  phase: Phase;
  /** No `keys` means all of them. */
  reads: { source: string; keys?: string[]; changed: string[]; note?: string }[];
  pods: { name: string; state: 'stale' | 'current' | 'spared'; available: boolean; note?: string }[];
}

export function explain(situation: Situation): Explanation {
  const { workload, live, causes, spared, stale, policy } = situation;
  const state = stateOf(situation);
  const reads = allReads(workload, live);
  return {
    workload: nameOf(workload),
    namespace: workload.namespace,
    phase: phaseOf(state.reason),
    ...state,
    reads: situation.sources.map((view) => {
      const own = readsOfSource(reads, workload.settings.selection, view.id);
      return {
        source: view.id,
        keys: own.every(({ keys }) => keys) ? sortedUnique(own.flatMap(({ keys }) => keys ?? [])) : undefined,
        changed: causes.find(({ history }) => history.source === view.id)?.keys ?? [],
        note: whySkipped(situation, view) ?? remark(view),
      };
    }),
    pods: live.map((pod) => ({
      name: pod.name,
      state: stale.includes(pod) ? 'stale' : spared.has(pod) ? 'spared' : 'current',
      available: situation.available.has(pod),
      note: spared.get(pod) ?? whyExcluded(pod, policy),
    })),
  };
}

/** A running rollout knows of timers and signals that the rules alone do not, so its own word comes first. */
function stateOf(situation: Situation): State {
  const { record, memory } = situation;
  if (record.status && isOpen(record)) return { reason: record.status.reason, message: record.status.message };
  const { reason, message, step } = decide({ ...situation, memory: { ...memory, gatheringSince: undefined } });
  if (step.do === 'wait' || step.do === 'finish') return { reason, message };
  const hint = 'If that lasts longer than the debounce, no worker is running, or it runs with --dry-run.';
  return { reason: 'Starting', message: `A rollout is due and has not begun. ${hint}` };
}

function remark({ id, source, history }: SourceView): string | undefined {
  if (!history)
    return id.startsWith('secret/') ? 'not watched: the worker needs --watch-secrets' : 'no worker has recorded it';
  return source ? undefined : 'does not exist';
}
