import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { DEFAULT_SYSTEM_NAMESPACE } from '../client/defaults.js';
import { programPath } from './sandbox/programs.js';

/** The chart as plain manifests, with its CRDs and its namespace. Run from the root of the repository. */
export async function renderChart(values: object = {}): Promise<string> {
  const args = [
    'template',
    'rollkeeper',
    'deploy/chart',
    '--namespace',
    DEFAULT_SYSTEM_NAMESPACE,
    '--include-crds',
    '--values',
    '-',
  ];
  const helm = promisify(execFile)(await programPath('helm'), args, { env: {} });
  helm.child.stdin?.end(JSON.stringify({ createNamespace: true, ...values }));
  const documents = (await helm).stdout.split(/^---\n/m).map((text) => text.trim());
  // Versions of Helm differ in the blank lines and empty documents that they leave.
  const body = documents.filter((text) => /^kind:/m.test(text)).map((text) => `---\n${text}\n`);
  return `# Generated from deploy/chart by \`npm run manifest\`.\n${body.join('')}`;
}

/** The copy of values.yaml that templates can read. */
export async function chartDefaults(): Promise<string> {
  return `${JSON.stringify(parse(await readFile('deploy/chart/values.yaml', 'utf8')), undefined, 2)}\n`;
}
