import { describeCauses } from './cause.js';
import { isBadEdit, isEcho, type Status } from './status.js';

export const NOTIFIED_EVENTS = ['halted', 'blocked', 'flapping', 'finished', 'undone'] as const;

export interface Notification extends Pick<
  Status,
  'target' | 'namespace' | 'phase' | 'reason' | 'message' | 'progress' | 'causes' | 'stage'
> {
  event: (typeof NOTIFIED_EVENTS)[number];
  cluster: string;
  workflowId: string;
  runId: string;
  time: string;
}

/** What a status is worth telling as, given that a block counts only once it has lasted. */
export function eventOf(status: Status, hasLasted: boolean): Notification['event'] | undefined {
  const { phase, reason } = status;
  if (phase === 'Halted') return isEcho(reason) || isBadEdit(status) ? undefined : 'halted';
  // The undo was told of when it was made.
  if (reason === 'RolledBack') return undefined;
  // The edit that took its place is told of.
  if (reason === 'Superseded') return undefined;
  if (reason === 'Flapping') return 'flapping';
  if (phase === 'Blocked' || phase === 'Held' || reason === 'Finalizers') return hasLasted ? 'blocked' : undefined;
  const didNothing = reason === 'UpToDate' || reason === 'Excluded';
  return (phase === 'Completed' && !didNothing) || phase === 'Cancelled' || phase === 'Failed' ? 'finished' : undefined;
}

/** Where the Temporal UI shows a workflow. */
export function workflowPath(namespace: string, id: string): string {
  const segment = (text: string): string =>
    encodeURIComponent(text).replace(/[()]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);
  return `/namespaces/${segment(namespace)}/workflows/${segment(id)}`;
}

export function webhookBody(format: 'json' | 'slack', notification: Notification, link: string): object {
  if (format === 'json') return { ...notification, link };
  const { target, namespace, cluster, phase, reason, message, causes } = notification;
  const inert = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const subject = `${target}${namespace && ` in ${namespace}`} on ${cluster}`;
  const news = notification.event === 'undone' ? 'was rolled back' : `is ${phase} (${reason})`;
  const detail = `${message}\n${describeCauses(causes)}`.trim();
  return { text: `<${link}|${inert(subject)}> ${news}. ${inert(detail)}` };
}
