import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { statusOfError, statusOfFailure } from '../../activities/errors.js';

const { error } = z.object({ spec: z.object({ replicas: z.number() }) }).safeParse({ spec: { replicas: 'two' } });

test.each([
  ['a rollout that waits', statusOfError(error)],
  ['a rollout that ends', statusOfFailure(error, (message) => ({ reason: 'Refused', message }))],
])('the status of %s names a malformed field in a sentence', (_, { reason, message }) => {
  expect(reason).toBe('Refused');
  expect(message).toMatch(/is malformed: spec\.replicas: [^\n[{]*expected number[^\n[{]*$/);
});
