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
  ['worker/run.ts', '../activities/apply/plan.js', "only a feature's index"],
  ['client/applier.ts', '../activities/refresh/drain.js', "only a feature's index"],
  ['client/commands/apply.ts', '../../activities/eviction.js', "only a feature's index"],
  ['client/applier.ts', '../workflows/options.js', 'only the contract'],
  ['model/apply/diff.ts', '../../kube/errors.js', 'no other layer'],
  ['model/text.ts', 'node:fs', 'no I/O'],
  ['workflows/notify.ts', '../activities/meter.js', 'only the types'],
])('%s may not import %s', async (file, module, words) => {
  expect(await complaints(file, importOf(module))).toEqual([expect.stringContaining(words)]);
});

test.each([
  ['worker/run.ts', '../activities/apply/index.js'],
  ['client/applier.ts', '../workflows/contract.js'],
  ['model/apply/diff.ts', '../kube/object.js'],
])('%s may import %s', async (file, module) => {
  expect(await complaints(file, importOf(module))).toEqual([]);
});
