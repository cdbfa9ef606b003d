/** Labels for the steps that Temporal's UI draws. They are metadata, which replay does not compare. */
import { proxyActivities, type ActivityInterfaceFor, type ActivityOptions } from '@temporalio/workflow';
import { escapeMarkdown, truncate } from '../model/text.js';

/** Temporal means a summary to be one short line, and a name alone can have 255 characters. */
const LONGEST = 120;

export function summaryOf(label: string): string {
  return escapeMarkdown(truncate(label, LONGEST));
}

/** Activities that cannot be called without a label: `step('Find the groups').planRefresh(request)`. */
export function labelledActivities<A>(options: ActivityOptions): (label: string) => ActivityInterfaceFor<A> {
  return (label) => proxyActivities<A>({ ...options, summary: summaryOf(label) });
}
