import type { State } from '../../model/status/status.js';
import { statusOfFailure } from '../errors.js';
import { AwsError } from './aws-error.js';
import type { Attempt } from './provider.js';

/** Until a refresh has started, a refusal ends the request. */
export function failedToStart(error: unknown): { state: State } {
  return { state: statusOfFailure(error, (cause) => ({ reason: 'Rejected', message: `Cannot refresh: ${cause}.` })) };
}

/** What comes of a start that has met this error. `inDoubt` says that an earlier one may have got through. */
export function attemptAfter(error: unknown, { sent, inDoubt }: { sent: boolean; inDoubt: boolean }): Attempt {
  const failure = failedToStart(error);
  const mayHaveStarted = sent && error instanceof AwsError && !error.wasRefused;
  return mayHaveStarted || (inDoubt && failure.state.reason !== 'Rejected') ? { inDoubt: true } : failure;
}

/** Once a refresh runs, nothing but AWS's word on it may end the request. */
export function failedToFollow(error: unknown): { state: State } {
  const lead = 'The refresh goes on, but cannot be followed';
  return { state: statusOfFailure(error, (cause) => ({ reason: 'Refused', message: `${lead}: ${cause}.` })) };
}
