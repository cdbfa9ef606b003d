/** What the assessments of one look come to, together. */
import { sortBy, uniqBy } from 'es-toolkit';
import { count } from '../text.js';
import type { Assessment } from './assessment.js';

export interface Finding extends Assessment {
  target: string;
  namespace: string;
}

const WORST_FIRST: Assessment['outcome'][] = ['failed', 'pending', 'current'];

/** A workload is reached through each source that it reads, and by its own name. */
export function worstOfEach(findings: Finding[]): Finding[] {
  const ranked = sortBy(findings, [
    ({ outcome }) => WORST_FIRST.indexOf(outcome),
    ({ behind }) => Number(!behind),
    ({ skipped }) => Number(!!skipped),
  ]);
  return uniqBy(ranked, ({ namespace, target }) => `${namespace}/${target}`);
}

/** Pods that are left on older values fail a wait when none of these workloads runs the new ones. */
export function failIfNowhereRunning(findings: Finding[]): Finding[] {
  if (!findings.every(({ skipped }) => skipped)) return findings;
  return findings.map((finding) => (finding.behind ? { ...finding, outcome: 'failed' } : finding));
}

export function summarize(findings: Finding[]): string {
  // Those that merely echo the canary's trouble come after it.
  const echoes = ({ message }: Finding): number =>
    Number(/\((CanaryFailed|AwaitingCanary|StageFailed|AwaitingStage|Queued)\)/.test(message));
  const [first] = findings.toSorted((a, b) => echoes(a) - echoes(b));
  const others = findings.length - 1;
  return `${first?.target ?? ''}${others > 0 ? ` (and ${others} more)` : ''}: ${first?.message ?? ''}`;
}

export function describeSuccess(findings: Finding[]): string[] {
  const seen = findings.filter(({ skipped }) => !skipped);
  const what = seen.some(({ behind }) => behind) ? 'The config that is followed' : 'The config';
  return [
    seen.length === 0
      ? 'Nothing needs restarting.'
      : `${what} is running and healthy in ${count(seen.length, 'workload')}.`,
    ...findings
      .filter(({ behind, excused }) => behind ?? excused)
      .map(({ target, message }) => `warning: ${target}: ${message}`),
  ];
}
