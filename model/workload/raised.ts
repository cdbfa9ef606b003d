/** How a workload remembers its own `minReadySeconds` while Rollkeeper has raised that. */
import { SECOND } from '../duration.js';
import { GROUP } from '../kube/object.js';

/**
 * A label, as in `from-0-to-10`, since `kubectl rollout undo` replaces a Deployment's annotations.
 * 0.2.0 wrote an annotation of this name: `from 0 to 10`.
 */
export const RAISED = `${GROUP}/raised-min-ready-seconds`;

export interface Raised {
  to: number;
  /** Someone else has written the field since, and that is now the workload's own value. */
  overruled: boolean;
}

export function raisedLabel(from: number, to: number): string {
  return `from-${from}-to-${to}`;
}

/** The workload's own value, and what that has been raised to. */
export function minReadyOf(seconds: number, mark = ''): { minReady: number; raised?: Raised } {
  const [, from, to] = /^from.(\d{1,9}).to.(\d{1,9})$/.exec(mark) ?? [];
  if (to === undefined) return { minReady: seconds * SECOND };
  const overruled = Number(to) !== seconds;
  return {
    minReady: (overruled ? seconds : Number(from)) * SECOND,
    raised: { to: Number(to) * SECOND, overruled },
  };
}
