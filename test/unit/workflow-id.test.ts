import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { workflowId } from '../../workflows/contract.js';

const PREFIX = 'refresh:default::asg:';
const idOf = (name) => workflowId('refresh', 'default', { namespace: '', kind: 'asg', name });

test('an id of 255 characters is unchanged, and a longer one is cut as the manual says', () => {
  const name = 'é'.repeat(255 - PREFIX.length);
  expect(idOf(name)).toBe(PREFIX + name);
  const whole = `${PREFIX}${name}x`;
  const digest = createHash('sha256').update(whole).digest('hex');
  expect(idOf(`${name}x`)).toBe(`${whole.slice(0, 238)}~${digest.slice(0, 16)}`);
});

test('names that differ only at their ends get different ids, which fit and split no character', () => {
  const names = fc.string({ unit: 'binary', minLength: 200, maxLength: 300, size: 'max' });
  fc.assert(
    fc.property(names, (name) => {
      const id = idOf(`${name}a`);
      expect(id).not.toBe(idOf(`${name}b`));
      expect([...id].length).toBeLessThanOrEqual(255);
      expect(id.isWellFormed()).toBe(true);
    }),
    { seed: 1 },
  );
});
