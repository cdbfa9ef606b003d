import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stateOfChange } from '../../model/change/members.js';
import { ALL_REASONS, phaseOf } from '../../model/status/status.js';
import { SEEDED } from '../support/model.js';

test('a change is Completed only when no workload is open, failed or cancelled by request', () => {
  const endings = ['Restarted', 'UpToDate', 'WorkloadDeleted', 'CancelRequested', 'WorkflowEnded'];
  const reasons = fc.array(fc.oneof(fc.constantFrom(...endings), fc.constantFrom(...ALL_REASONS)), { maxLength: 3 });
  const property = fc.property(reasons, (reasons) => {
    const parts = reasons.map((reason) => ({ target: 'deployment/web', phase: phaseOf(reason), reason, message: '' }));
    fc.pre(phaseOf(stateOfChange(parts).reason) === 'Completed');
    const isFine = ({ phase, reason }) => ['Completed', 'Cancelled'].includes(phase) && reason !== 'CancelRequested';
    expect(parts.filter((part) => !isFine(part))).toEqual([]);
  });
  fc.assert(property, SEEDED);
});
