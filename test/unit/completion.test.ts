import { expect, test } from '@jest/globals';
import { rollkeeper, run } from '../support/process.js';

test('bash completes commands, flags and their choices', async () => {
  const { stdout: script } = await rollkeeper(['completion', 'bash']);
  const complete = async (line) => {
    const ask = `COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _rollkeeper; echo "\${COMPREPLY[*]}"`;
    return (await run(['bash'], { input: `${script}\n${ask}` })).stdout.trim();
  };
  expect(await complete('rollkeeper res')).toBe('restart resume');
  expect(await complete('rollkeeper apply --pr')).toBe('--prune');
  expect(await complete("rollkeeper list -o ''")).toBe('wide json yaml');
  expect(await complete("rollkeeper apply -f ''")).toBe('');
});
