/** What people ask of a rollout. It goes on the workload's record, and so outlasts any workflow. */
import { SECOND } from '../../duration.js';
import { isScheduled } from '../../kube/pod.js';
import type { ChangeRequest } from '../../source/change-request.js';
import { lastEditOf, type History } from '../../source/history.js';
import { MOST_REQUESTS, type ControlRequest, type PastRequest, type RequestOptions } from '../../status/control.js';
import { formatTime } from '../../text.js';
import { classifyPods, type Classification } from '../classify.js';
import { revisionsToRetry } from '../gates/known-bad.js';
import { isForChange, type PendingRequest } from './pending-request.js';
import { isOpen, type RestartRecord } from './record.js';

/** Makes the pods that run now stale. The id keeps a retry from catching their replacements too. */
export interface RestartRequest extends RequestOptions {
  control: 'restart';
  id: string;
  yolo?: boolean;
  /** The source whose consumers are restarted together. */
  change?: string;
}

/** The revision is the one that the person could see. Where none was shown yet, the time of the request tells. */
export type Request = ((ControlRequest & { revision?: string }) | RestartRequest) & { at?: number };

/** The API server dates edits, and Temporal or the person's machine requests. */
const CLOCK_SKEW = 2 * SECOND;

/** The workload once its record has taken up all that was asked: of whole changes, on the record, and by these signals. */
export function withRequests(classified: Classification, now: number, signals: Request[] = []): Classification {
  const { record } = classified;
  const requests = [...ownRequests(record).map((pending) => requestOf(pending, record)), ...signals];
  let state = { ...classified, record: withChangeRequests(classified) };
  if (requests.length === 0) return state;
  for (const request of requests) {
    const at = Math.min(request.at ?? now, now);
    const isRepeat = request.control === 'restart' && state.record.request?.id === request.id;
    const taken = withRequest(state, request.at === undefined ? request : { ...request, at });
    state = classifyPods({ ...state, record: isRepeat ? taken : logged(taken, request, at) }, now);
    if (request.control !== 'restart') continue;
    // The revision that these are for is known only now.
    const control = request.yolo ? 'yolo' : 'resume';
    state = { ...state, record: withRequest(state, { control, at, overrideFreeze: request.overrideFreeze }) };
  }
  const left = record.pendingRequests?.filter(isForChange);
  return { ...state, record: { ...withChangeRequests(state), pendingRequests: left?.length ? left : undefined } };
}

/** Those that the workload's own workflow has to take up. */
export function ownRequests({ pendingRequests = [] }: RestartRecord): PendingRequest[] {
  return pendingRequests.filter((request) => !isForChange(request));
}

/** No status is written before the pending requests are taken up, so the record still shows what the person saw. */
function requestOf({ control, at, revision, ...rest }: PendingRequest, record: RestartRecord): Request {
  const isShown = isOpen(record) && !ownRequests(record).some((request) => request.control === 'restart');
  const shown = revision ?? (isShown ? record.status?.revision : undefined);
  return { ...rest, control, at: Date.parse(at), revision: shown };
}

export function withRequest(state: Classification, request: Request): RestartRecord {
  if (request.control === 'restart') return withRestart(state, request);
  const { control, revision, at = Infinity } = request;
  const isRevisionSeen = revision === undefined ? state.changedAt <= at + CLOCK_SKEW : revision === state.revision;
  const record = obey(state, request, isRevisionSeen);
  return control === 'pause' ? withResumesObeyed(state, record) : record;
}

function withChangeRequests(state: Classification): RestartRecord {
  let { record } = state;
  for (const { history, request } of changeRequests(state)) {
    const { source } = history;
    if (request.at <= (record.obeyed?.[source] ?? 0) || !concerns({ ...state, record }, history, request)) continue;
    const obeyed = { ...record.obeyed, [source]: request.at };
    const isSeen = couldSee(request, history, state);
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

/** Edits are dated to the second, so within that second only their count tells of a further one. */
function couldSee({ seen }: ChangeRequest, history: History, { changedAt }: Classification): boolean {
  const isOvertaken = history.changes > seen.changes && lastEditOf(history) <= seen.changedAt;
  return changedAt <= seen.changedAt && !isOvertaken;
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
