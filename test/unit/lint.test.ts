import { expect, test } from '@jest/globals';
import { ESLint } from 'eslint';
import ts from 'typescript-eslint';
import config from '../../eslint.config.js';

// The rules on imports need no types, which take most of ESLint's time.
const eslint = new ESLint({ overrideConfigFile: true, overrideConfig: [...config, ts.configs.disableTypeChecked] });

const importOf = (module) => `import * as it from '${module}';\nexport { it };`;

async function complaints(filePath, code) {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  return messages.map(({ message }) => message);
}

test.each([
  ['model/duration.ts', './policy/settings.js', 'Dependency cycle'],
  ['kube/errors.ts', './cache.js', 'Dependency cycle'],
  ['model/kube/quota.ts', '../status/cause.js', 'go one way'],
  ['worker/run.ts', '../activities/apply/plan.js', "only a feature's index"],
  ['client/rollkeeper.ts', '../activities/refresh/drain.js', "only a feature's index"],
  ['client/commands/apply.ts', '../../activities/eviction.js', "only a feature's index"],
  ['client/rollkeeper.ts', '../workflows/options.js', 'only the contract'],
  ['model/apply/diff.ts', '../../kube/errors.js', 'no other layer'],
  ['model/text.ts', 'node:fs', 'no I/O'],
  ['workflows/notify.ts', '../activities/meter.js', 'only the types'],
])('%s may not import %s', async (file, module, words) => {
  expect(await complaints(file, importOf(module))).toEqual([expect.stringContaining(words)]);
});

test.each([
  ['worker/run.ts', '../activities/apply/index.js'],
  ['client/rollkeeper.ts', '../workflows/contract.js'],
  ['model/apply/diff.ts', '../kube/object.js'],
])('%s may import %s', async (file, module) => {
  expect(await complaints(file, importOf(module))).toEqual([]);
});

test('a cycle of types alone is refused', async () => {
  const code = "import type { Reading } from './following.js';\nexport type It = Reading;";
  expect(await complaints('model/workload/workload.ts', code)).toEqual([expect.stringContaining('Dependency cycle')]);
});
