import { isRecord } from '../collections.js';
import { truncate } from '../text.js';

/** How people steer a rollout. As signals these need no payload, so that the Temporal UI and CLI can send them. */
export const CONTROLS = ['cancel', 'yolo', 'pause', 'resume'] as const;
export type Control = (typeof CONTROLS)[number];

/** What `skip` can pass. Batches and health checks are not among them. */
export const GATES = ['budget', 'window', 'canary', 'order', 'queue', 'bake', 'stage'] as const;
export type Gate = (typeof GATES)[number];

export const SIGNALS = [...CONTROLS, 'skip'] as const;

/** What any request may say besides. */
export interface RequestOptions {
  /** Who asks, in their own words. The cluster's audit log has the proof. */
  by?: string;
  reason?: string;
  overrideFreeze?: boolean;
}

export interface ControlRequest extends RequestOptions {
  control: (typeof SIGNALS)[number];
  gate?: Gate;
}

/** A request as a status and the history show it. */
export interface PastRequest extends Omit<ControlRequest, 'control'> {
  /** `start` is of a refresh or an apply. */
  control: ControlRequest['control'] | 'restart' | 'start';
  /** The one that a staged change is to go on without. */
  namespace?: string;
  at: string;
}

/** How many of its latest requests a rollout shows. */
export const MOST_REQUESTS = 10;
const LONGEST_TEXT = 200;

/** Anyone who reaches Temporal can send any payload, and a workflow cannot load zod. What makes no sense is dropped. */
export function readOptions(payload: unknown): RequestOptions {
  const { by, reason, overrideFreeze } = isRecord(payload) ? payload : {};
  const text = (value: unknown): string | undefined =>
    typeof value === 'string' && value !== '' ? truncate(value, LONGEST_TEXT) : undefined;
  return { by: text(by), reason: text(reason), overrideFreeze: overrideFreeze === true || undefined };
}

/** The payload of `skip` is its gate, alone or among the options. Nothing comes back for one that names no gate. */
export function readSignal(control: ControlRequest['control'], payload: unknown): ControlRequest | undefined {
  if (control !== 'skip') return { control, ...readOptions(payload) };
  const gate = GATES.find((known) => known === (isRecord(payload) ? payload.gate : payload));
  return gate && { control, gate, ...readOptions(payload) };
}

/** As it is typed: `skip budget`. */
export function nameOfRequest({
  control,
  gate,
  namespace,
}: {
  control: string;
  gate?: Gate;
  namespace?: string;
}): string {
  if (namespace) return `${control} namespace ${namespace}`;
  return gate ? `${control} ${gate}` : control;
}

export function describeRequest(
  request: Omit<PastRequest, 'at' | 'control'> & { control: string; at?: string },
): string {
  const { by, at, reason, overrideFreeze } = request;
  const what = `${nameOfRequest(request)}${overrideFreeze ? ' past the freeze' : ''}`;
  return `${what}${by ? ` by ${by}` : ''}${at ? ` at ${at}` : ''}${reason ? `: ${JSON.stringify(reason)}` : ''}`;
}

/** By source, the number of the last change that a person could see. */
export type Coverage = Record<string, number>;

/** Makes the pods that run now stale. The id keeps a retry from catching their replacements too. */
export interface RestartRequest extends RequestOptions {
  control: 'restart';
  id: string;
  yolo?: boolean;
  /** The source whose consumers are restarted together. */
  change?: string;
  /** The edits that its yolo, or its override of a freeze, is for. */
  covers?: Coverage;
}

export function readCoverage(payload: unknown): Coverage | undefined {
  const isCoverage = isRecord(payload) && Object.values(payload).every((change) => typeof change === 'number');
  return isCoverage ? (payload as Coverage) : undefined;
}

export function readRestart(payload: unknown, defaultId: string): RestartRequest {
  const { id, yolo, change, covers } = isRecord(payload) ? payload : {};
  return {
    ...readOptions(payload),
    control: 'restart',
    id: typeof id === 'string' ? id : defaultId,
    yolo: yolo === true,
    change: typeof change === 'string' ? change : undefined,
    covers: readCoverage(covers),
  };
}
