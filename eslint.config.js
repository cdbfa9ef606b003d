import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const LAYERS = ['model', 'kube', 'workflows', 'activities', 'client', 'worker', 'deploy', 'test'];

/** Lets a layer import only the layers named, as docs/architecture.md lays out. */
function layer(name, allowed, ...patterns) {
  const others = LAYERS.filter((other) => other !== name && !allowed.includes(other));
  const message = `${name}/ may import ${allowed.join(', ') || 'no other layer'}.`;
  return {
    files: [`${name}/**/*.ts`],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { patterns: [{ regex: `^(\\.\\./)+(${others.join('|')})/`, message }, ...patterns] },
      ],
    },
  };
}

const noIo = { regex: '^(node:(?!crypto$)|@temporalio/|@kubernetes/|@aws-sdk/)', message: 'model/ does no I/O.' };
const activityTypes = {
  regex: '/activities/',
  allowTypeImports: true,
  message: 'Import only the types of activities.',
};
const contractOnly = { regex: '/workflows/(?!contract\\.js$)', message: 'Of workflows/, import only the contract.' };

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
  layer('model', [], noIo),
  layer('kube', ['model']),
  layer('workflows', ['model', 'activities'], activityTypes),
  layer('activities', ['model', 'kube']),
  layer('client', ['model', 'kube', 'activities', 'workflows'], contractOnly),
  layer('worker', ['model', 'kube', 'activities', 'workflows', 'client'], contractOnly),
);
