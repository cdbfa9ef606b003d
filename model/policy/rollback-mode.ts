import type { Strings } from '../kube/object.js';
import { allowed, type Enforcing } from './enforce.js';
import { leastMode, readRollback, type RollbackMode } from './rollback.js';

/** The source's annotation wins over the namespace's. A mistyped one neither writes to the source nor drops snapshots. */
export function rollbackMode(
  policy: Enforcing,
  namespace?: Strings,
  source?: Strings,
  hasSnapshots = false,
): RollbackMode {
  return [namespace, source].reduce((inherited: RollbackMode, annotations) => {
    const { mode, problems } = readRollback(annotations);
    const asked = problems.length === 0 ? mode : hasSnapshots ? 'Manual' : leastMode([inherited, 'Manual']);
    return allowed(policy, 'rollback', asked) ?? inherited;
  }, policy.rollback);
}
