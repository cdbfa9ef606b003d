import type { State } from '../../model/status/status.js';
import { statusOfFailure } from '../errors.js';

/** Until a refresh has started, a refusal ends the request. */
export function failedToStart(error: unknown): { state: State } {
  return { state: statusOfFailure(error, (cause) => ({ reason: 'Rejected', message: `Cannot refresh: ${cause}.` })) };
}

/** Once a refresh runs, nothing but AWS's word on it may end the request. */
export function failedToFollow(error: unknown): { state: State } {
  const lead = 'The refresh goes on, but cannot be followed';
  return { state: statusOfFailure(error, (cause) => ({ reason: 'Refused', message: `${lead}: ${cause}.` })) };
}
