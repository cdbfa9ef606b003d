/** How a workload remembers its own `minReadySeconds` while Rollkeeper has raised that. */
import { SECOND } from '../duration.js';
import { GROUP } from '../kube/object.js';

/**
 * A label, as in `from-0-to-10-for-TEMPLATE`, since `kubectl rollout undo` replaces a Deployment's annotations.
 * 0.2.0 wrote an annotation of this name: `from 0 to 10`.
 */
export const RAISED = `${GROUP}/raised-min-ready-seconds`;

export interface Raised {
  to: number;
  /** Someone else has written the field since. */
  overruled: boolean;
  /** The template whose update it holds back. */
  template?: string;
}

export function raisedLabel(from: number, to: number, template: string): string {
  return `from-${from}-to-${to}-for-${template}`;
}

/** The workload's own value, and what that has been raised to. */
export function minReadyOf(seconds: number, mark = ''): { minReady: number; raised?: Raised } {
  const [, from, to, template] = /^from.(\d{1,9}).to.(\d{1,9})(?:-for-(\w+))?$/.exec(mark) ?? [];
  if (to === undefined) return { minReady: seconds * SECOND };
  const overruled = Number(to) !== seconds;
  return {
    minReady: (overruled ? seconds : Number(from)) * SECOND,
    raised: { to: Number(to) * SECOND, overruled, template },
  };
}
