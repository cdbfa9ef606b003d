import { patched } from '@temporalio/workflow';
import type { Status } from '../../model/status/status.js';
import type { RestartInput } from '../contract.js';
import { restart as released } from '../legacy/restart.js';
import { restart as procedure } from './restart.js';

export function restart(input: RestartInput): Promise<Status> {
  return patched('state-in-record') ? procedure(input) : released(input);
}
