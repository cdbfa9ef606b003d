/** What people ask of a rollout. It goes on the workload's record, and so outlasts any workflow. */
import { isScheduled } from '../../kube/pod.js';
import type { ChangeRequest } from '../../source/change-request.js';
import type { History } from '../../source/history.js';
import {
  MOST_REQUESTS,
  type ControlRequest,
  type Coverage,
  type PastRequest,
  type RestartRequest,
} from '../../status/control.js';
import { formatTime } from '../../text.js';
import { classifyPods, type Classification } from '../classify.js';
import { revisionsToRetry } from '../gates/known-bad.js';
import { isForChange, type PendingRequest } from './pending-request.js';
import { isOpen, type RestartRecord } from './record.js';

/** It is for the revision that the person could see or, where none was shown for it, for the edits that they could. */
export type Request = ((ControlRequest & { revision?: string }) | RestartRequest) & { at?: number; covers?: Coverage };

type OwnRequest = PendingRequest & { control: Request['control'] };

/** The workload once its record has taken up all that was asked: of whole changes, on the record, and by these signals. */
export function withRequests(classified: Classification, now: number, signals: Request[] = []): Classification {
  const { record } = classified;
  const pending = ownRequests(record).map((request): Request => ({ ...request, at: Date.parse(request.at) }));
  let state = { ...classified, record: withChangeRequests(classified) };
  if (pending.length + signals.length === 0) return state;

  // No status is written before the requests are taken up, so the record still shows what the person saw.
  let shown = isOpen(record) ? record.status?.revision : undefined;
  for (const asked of [...pending, ...signals]) {
    const at = Math.min(asked.at ?? now, now);
    const covers = asked.covers ?? record.status?.changes;
    const request: Request =
      asked.control === 'restart' ? { ...asked, at } : { ...asked, revision: asked.revision ?? shown, covers };
    const isRepeat = request.control === 'restart' && state.record.request?.id === request.id;
    const taken = withRequest(state, request);
    state = classifyPods({ ...state, record: isRepeat ? taken : logged(taken, request, at) }, now);
    if (request.control !== 'restart') continue;
    // It makes a revision that nobody has seen.
    shown = undefined;
    const control = request.yolo ? 'yolo' : 'resume';
    state = { ...state, record: withRequest(state, { control, covers, overrideFreeze: request.overrideFreeze }) };
  }
  const left = record.pendingRequests?.filter(isForChange);
  return { ...state, record: { ...withChangeRequests(state), pendingRequests: left?.length ? left : undefined } };
}

/** Those that the workload's own workflow has to take up. */
export function ownRequests({ pendingRequests = [] }: RestartRecord): OwnRequest[] {
  return pendingRequests.filter((request): request is OwnRequest => !isForChange(request));
}

export function withRequest(state: Classification, request: Request): RestartRecord {
  if (request.control === 'restart') return withRestart(state, request);
  const { control, revision, covers } = request;
  const isRevisionSeen = revision === undefined ? isCovered(state, covers) : revision === state.revision;
  const record = obey(state, request, isRevisionSeen);
  return control === 'pause' ? withResumesObeyed(state, record) : record;
}

function withChangeRequests(state: Classification): RestartRecord {
  let { record } = state;
  for (const { history, request } of changeRequests(state)) {
    const { source } = history;
    if (request.at <= (record.obeyed?.[source] ?? 0) || !concerns({ ...state, record }, history, request)) continue;
    const obeyed = { ...record.obeyed, [source]: request.at };
    const isSeen = isCovered(state, request.covers ?? { [source]: request.seen?.changes ?? 0 });
    const taken = obey({ ...state, record }, request, isSeen);
    // A history keeps its requests, and one that was for an earlier change is no part of this rollout.
    const isForThis = isSeen || taken.paused !== record.paused;
    record = { ...(isForThis ? logged(taken, request, request.at) : taken), obeyed };
  }
  return record;
}

/** A request can arrive twice: after a crash, or both from its change and as a signal. */
function logged(record: RestartRecord, request: Request, time: number): RestartRecord {
  const { control, by, reason, overrideFreeze } = request;
  const at = formatTime(time);
  const entries: PastRequest[] = [
    { control, gate: request.control === 'skip' ? request.gate : undefined, by, reason, overrideFreeze, at },
    ...(request.control === 'restart' && request.yolo ? [{ control: 'yolo' as const, by, at }] : []),
  ];
  const { requests = [] } = record;
  const isSame = (a: PastRequest, b: PastRequest): boolean =>
    a.control === b.control && a.gate === b.gate && a.at === b.at && a.by === b.by;
  const added = entries.filter((entry) => !requests.some((earlier) => isSame(earlier, entry)));
  return { ...record, requests: [...requests, ...added].slice(-MOST_REQUESTS) };
}

/** Oldest first. */
function changeRequests({ sources }: Classification): { history: History; request: ChangeRequest }[] {
  return sources
    .flatMap(({ history }) => history?.requests?.map((request) => ({ history, request })) ?? [])
    .sort((a, b) => a.request.at - b.request.at);
}

function concerns(state: Classification, history: History, request: ChangeRequest): boolean {
  const { record, causes, stale, requested } = state;
  const isOnLastBatch =
    stale.length === 0 && isOpen(record) && record.status?.sources?.includes(history.source) === true;
  const isByHand = requested && record.request?.change === history.source;
  const isMember = isOnLastBatch || isByHand || causes.some((cause) => cause.history === history);
  if (request.control !== 'resume') return isMember;
  // A workload that has left a change may still be paused on its account. A later pause stands.
  const wasMember = record.paused && record.obeyed?.[history.source] !== undefined;
  return (isMember || wasMember) && Object.values(record.obeyed ?? {}).every((at) => at <= request.at);
}

/** A resume that some change got before this pause must not lift it. */
function withResumesObeyed(state: Classification, record: RestartRecord): RestartRecord {
  const resumes = changeRequests(state).filter(({ request }) => request.control === 'resume');
  const obeyed = { ...record.obeyed };
  for (const { history, request } of resumes)
    obeyed[history.source] = Math.max(obeyed[history.source] ?? 0, request.at);
  return resumes.length > 0 ? { ...record, obeyed } : record;
}

/** Whether the person could see every edit that the workload is to roll out. */
function isCovered({ causes, record, lastChanges }: Classification, covers: Coverage = {}): boolean {
  const sources = [
    ...causes.map(({ history }) => history.source),
    ...((isOpen(record) && record.status?.sources) || []),
  ];
  return sources.every((source) => (lastChanges[source] ?? 0) <= (covers[source] ?? 0));
}

function obey(state: Classification, request: ControlRequest, isRevisionSeen: boolean): RestartRecord {
  const { revision, stale } = state;
  const { control } = request;
  const isMoot = !isRevisionSeen || (stale.length === 0 && !isOpen(state.record));
  const record = isMoot ? state.record : withSkips(state, request);
  if (control === 'pause') return { ...record, paused: true };
  if (control === 'resume') return resumed(record);
  if (isMoot || control === 'skip') return record;
  return control === 'yolo'
    ? { ...record, paused: false, yolo: revision }
    : { ...record, paused: false, yolo: undefined, cancelled: revision };
}

function withSkips({ record, revision }: Classification, { gate, overrideFreeze }: ControlRequest): RestartRecord {
  const added = [...(gate ? [gate] : []), ...(overrideFreeze ? ['freeze' as const] : [])];
  const earlier = record.skipped?.revision === revision ? record.skipped.gates : [];
  return added.length > 0 ? { ...record, skipped: { revision, gates: [...new Set([...earlier, ...added])] } } : record;
}

function resumed(record: RestartRecord): RestartRecord {
  const isDamped = record.status?.reason === 'Flapping' || record.status?.reason === 'RestartLoop';
  const undamped = isDamped ? { rollouts: [], damping: undefined, echoes: undefined } : {};
  return { ...record, ...undamped, paused: false };
}

function withRestart(state: Classification, { id, change, at = 0 }: Request & RestartRequest): RestartRecord {
  const { record, live } = state;
  // Requests may be stored twice, and a pause that came before this one has then been put back.
  if (record.request?.id === id) return resumed(record);
  const pods = live.filter(isScheduled).map(({ uid }) => uid);
  // What was asked of that source's change until now was not meant for this restart.
  const obeyed = change ? { ...record.obeyed, [change]: Math.max(record.obeyed?.[change] ?? 0, at) } : record.obeyed;
  return { ...resumed(record), obeyed, request: { id, pods: pods.sort(), change, retries: revisionsToRetry(state) } };
}
