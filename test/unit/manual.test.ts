import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { parse } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { renderChart } from '../../deploy/helm.js';
import { ACTIONS } from '../../deploy/sandbox/aws/actions.js';
import { configSchema } from '../../model/policy.js';
import { ALL_REASONS } from '../../model/status.js';
import { parseWorkload } from '../../model/workload.js';
import { folderOf } from '../support/files.js';
import { examples, PAGES, read } from '../support/manual.js';
import { rollkeeper } from '../support/process.js';
import { yamlOf } from '../support/sets.js';

const yaml = examples('yaml').map((text) => parse(text));
const ofKind = (kind) => yaml.filter((object) => object.kind === kind);
const missingFrom = (page, words) => words.filter((word) => !read(page).includes(`\`${word}`));

/** The real commands, with their actions taken out. */
async function commandLine() {
  const program = new Command().exitOverride();
  for (const [, path] of read('main.ts').matchAll(/import\('\.(.*)'\)/g))
    (await import(`../..${path}`)).register(program);
  for (const command of program.commands) command.action(() => {});
  return program;
}

test('every command line is one that the CLI or npm takes', async () => {
  const shell = examples('sh').join('').replace(/ # .*/g, '');
  const lines = [...shell.matchAll(/(?<=^|[|(=] ?|:7233 )rollkeeper ([^|)\n]*)/gm)].map(([, args]) =>
    args.trim().split(/ +/),
  );
  for (const args of lines) await (await commandLine()).parseAsync(args, { from: 'user' });
  expect(lines.length).toBeGreaterThan(15);
  const scripts = PAGES.flatMap((page) => [...read(page).matchAll(/npm run (\w+)/g)].map(([, name]) => name));
  expect(Object.keys(JSON.parse(read('package.json')).scripts)).toEqual(expect.arrayContaining(scripts));
});

test('every command, worker flag and reason is described', async () => {
  const { commands } = await commandLine();
  const flags = commands.find((command) => command.name() === 'worker').options.map(({ long }) => long);
  expect(missingFrom('docs/cli.md', [...commands.map((command) => command.name()), ...flags])).toEqual([]);
  expect(missingFrom('docs/operations.md', ALL_REASONS)).toEqual([]);
});

test('every link leads to a file, and to a heading in it', () => {
  const anchors = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([^)#:]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return existsSync(file) && (!anchor || anchors(file).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
  expect(
    readdirSync('docs').filter((name) => name.endsWith('.md') && !read('README.md').includes(`docs/${name}`)),
  ).toEqual([]);
});

test('the policies and annotations are valid', () => {
  expect(ofKind('AutoApplyConfig').map((config) => configSchema.parse(config).problems)).toEqual([[], []]);
  expect(ofKind('Deployment').map((one) => parseWorkload('apps/v1', 'Deployment', one).settings)).toMatchObject([
    { problems: [], unknown: [], after: ['statefulset/db'] },
  ]);
});

test.each(ofKind('HashAnnotator'))('HashAnnotator %# writes the hash that the page gives', async (config) => {
  const input = yamlOf([configMap('example', { FOO: 'bar' }), workload('Deployment', 'example')]);
  const { stdout } = await rollkeeper(['annotate', '--config', join(folderOf({ config }), 'config')], { input });
  expect(read('docs/annotator.md')).toContain(/kustomize.config.k8s.io\/hash-.*/.exec(stdout)[0]);
});

test("the chart takes the page's values", async () => {
  expect(await renderChart(yaml.find(({ kind }) => !kind))).toContain('temporal.example.com:7233');
});

test('the IAM policy allows just the calls that the stand-in for AWS serves', () => {
  const allowed = JSON.parse(examples('json')[0]).Statement.flatMap(({ Action }) => Action);
  expect(allowed.sort()).toEqual(
    Object.keys(ACTIONS)
      .map((action) => `autoscaling:${action}`)
      .sort(),
  );
});
