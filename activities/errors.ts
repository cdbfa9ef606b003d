import { KubeError } from '../kube/errors.js';
import { isZodError, messageOf, PlainError } from '../model/errors.js';
import type { State } from '../model/status/status.js';
import { AwsError } from './refresh/aws-error.js';

/** What a refusal means depends on how far a rollout has got: it may end it, or only hold it up. */
type Refusal = (cause: string) => State;

/** The status that an error of the API server stands for, in a rollout that waits for a refusal to be lifted. */
export function statusOfError(error: unknown): State {
  if (isZodError(error)) {
    const message = `An object in the cluster is malformed: ${messageOf(error)}. The rollout goes on when that is fixed.`;
    return { reason: 'Refused', message };
  }
  if (!(error instanceof KubeError)) throw error;
  return statusOfFailure(error, (cause) => ({
    reason: 'Refused',
    message: `The API server refused: ${cause}. The rollout goes on when that is fixed.`,
  }));
}

/** Tells an outage from a refusal. An error that is neither is a fault of ours, and is thrown on. */
export function statusOfFailure(error: unknown, refusal: Refusal): State {
  if (isZodError(error)) return refusal(`an object is malformed: ${messageOf(error)}`);
  if (!(error instanceof PlainError)) throw error;
  const message = `Trying again: ${error.message}.`;
  if (error instanceof KubeError && (error.isTransient || error.code === 409))
    return { reason: 'ApiUnavailable', message };
  if (error instanceof AwsError && error.isTransient) return { reason: 'AwsUnavailable', message };
  return refusal(error.message);
}
