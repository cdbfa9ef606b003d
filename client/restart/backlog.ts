/** Edits that no rollout has taken up, which the status of an earlier one must not hide. */
import pMap from 'p-map';
import { observe, readSource } from '../../kube/restart/observation.js';
import { whyNotBegun, whyUnrecorded, whyUnwatched } from '../../model/inspect/backlog.js';
import { followedSources } from '../../model/restart/classify.js';
import type { ObservedSource } from '../../model/restart/observation.js';
import { rolloutState } from '../../model/restart/state.js';
import { pinnedPods } from '../../model/source/history.js';
import type { State } from '../../model/status/status.js';
import type { WorkloadRef } from '../../model/workload/workload.js';
import type { Subject } from '../target.js';
import { consumersOf, readingOnce, type ClientReaders } from './readers.js';

export interface Backlog {
  /** Why a rollout that is due has not begun. */
  state?: State;
  warnings: string[];
}

export async function findBacklog(readers: ClientReaders, subject: Subject): Promise<Backlog> {
  if (!('source' in subject)) return backlogOfWorkload(readers, subject);
  const source = await readSource(readers, subject.namespace, subject.source);
  const backlog = { state: whyUnrecorded(source), warnings: lapsesAmong([source]) };
  if (backlog.state || !source.history || pinnedPods(source.history).length === 0) return backlog;
  const once = readingOnce(readers);
  const consumers = await consumersOf(once, subject.namespace, subject.source);
  const backlogs = await pMap(consumers, (ref) => backlogOfWorkload(once, ref, source.id), { concurrency: 8 });
  return { ...backlog, state: backlogs.find(({ state }) => state)?.state };
}

async function backlogOfWorkload(readers: ClientReaders, ref: WorkloadRef, source?: string): Promise<Backlog> {
  const observed = await observe(readers, ref);
  if (!observed) return { warnings: [] };
  const state = rolloutState(observed, { now: Date.now(), timing: readers.timing });
  const isConcerned = !source || state.causes.some(({ history }) => history.source === source);
  return { state: isConcerned ? whyNotBegun(state) : undefined, warnings: lapsesAmong(followedSources(state)) };
}

function lapsesAmong(sources: ObservedSource[]): string[] {
  return sources.flatMap((source) => (source.unwatched === 'no longer' && whyUnwatched(source)) || []);
}
