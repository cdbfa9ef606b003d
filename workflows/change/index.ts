import { patched } from '@temporalio/workflow';
import type { Status } from '../../model/status/status.js';
import type { ChangeInput } from '../contract.js';
import { change as released } from '../legacy/change.js';
import { change as procedure } from './change.js';

export function change(input: ChangeInput): Promise<Status> {
  return patched('state-in-record') ? procedure(input) : released(input);
}
