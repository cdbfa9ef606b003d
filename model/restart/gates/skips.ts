/** A person may let one revision past one gate. */
import { nameOf } from '../../kube/object.js';
import type { Gate } from '../../status/control.js';
import { skipAdvice } from '../../status/status.js';
import type { Classification } from '../classify.js';

export function isSkipped({ record: { skipped }, revision }: Classification, gate: Gate | 'freeze'): boolean {
  return skipped?.revision === revision && skipped.gates.includes(gate);
}

export function howToSkip({ workload }: Classification, gate: Gate): string {
  return skipAdvice(gate, nameOf(workload), workload.namespace);
}
