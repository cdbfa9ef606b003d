import { fileURLToPath, URL } from 'node:url';
import js from '@eslint/js';
import { createTypeScriptImportResolver } from 'eslint-import-resolver-typescript';
import { importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';
import noCycle from './deploy/eslint-no-cycle.js';

const ROOT = fileURLToPath(new URL('.', import.meta.url));

/** What each layer may import, as docs/architecture.md lays out. */
const LAYERS = {
  model: [],
  kube: ['model'],
  workflows: ['model', 'activities'],
  activities: ['model', 'kube'],
  client: ['model', 'kube', 'activities', 'workflows'],
  worker: ['model', 'kube', 'activities', 'workflows', 'client'],
};
const FOLDERS = [...Object.keys(LAYERS), 'deploy', 'test'];

const layers = Object.entries(LAYERS).map(([name, allowed]) => ({
  target: name,
  from: FOLDERS.filter((other) => other !== name && !allowed.includes(other)),
  message: `${name}/ may import ${allowed.join(', ') || 'no other layer'}.`,
}));
/** The folders of model/, each of which may import only those before it. */
const MODEL =
  'kube status manifest checks policy workload source restart rollback versions change inspect refresh annotator helm apply'
    .split(' ')
    .map((name) => `model/${name}`);
const modelOrder = MODEL.slice(0, -1).map((target, index) => ({
  target,
  from: MODEL.slice(index + 1),
  message: 'Imports inside model/ go one way.',
}));

const contractOnly = {
  target: ['client', 'worker'],
  from: 'workflows',
  except: ['./contract.ts'],
  message: 'Of workflows/, import only the contract.',
};
const noInsides = {
  target: ['client', 'worker'],
  from: ['activities/*/**/!(index).ts', 'activities/!(freeze|meter|notify).ts'],
  message: "Of activities/, import only a feature's index. What both sides need belongs in kube/ or model/.",
};

const restrictImports = (folder, pattern) => ({
  files: [`${folder}/**/*.ts`],
  rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [pattern] }] },
});

const noIo = { regex: '^(node:(?!crypto$)|@temporalio/|@kubernetes/|@aws-sdk/)', message: 'model/ does no I/O.' };
const activityTypes = {
  regex: '/activities/',
  allowTypeImports: true,
  message: 'Import only the types of activities.',
};

export default defineConfig(
  { ignores: ['dist/'] },
  js.configs.recommended,
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      // The official client declares the shapes of Kubernetes objects as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['test/**/*.ts'], extends: [ts.configs.recommended] },
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    plugins: { 'import-x': importX, local: { rules: { 'no-cycle': noCycle } } },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/resolver-next': [createTypeScriptImportResolver()],
    },
    rules: {
      'local/no-cycle': 'error',
      // `import { type A }` still loads its module.
      '@typescript-eslint/no-import-type-side-effects': 'error',
      'import-x/no-restricted-paths': [
        'error',
        { basePath: ROOT, zones: [...layers, ...modelOrder, contractOnly, noInsides] },
      ],
    },
  },
  restrictImports('model', noIo),
  restrictImports('workflows', activityTypes),
);
