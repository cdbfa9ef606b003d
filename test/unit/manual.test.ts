import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { parse } from 'yaml';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { renderChart } from '../../deploy/helm.js';
import { ACTIONS } from '../../deploy/sandbox/aws/actions.js';
import { configSchema } from '../../model/policy/policy.js';
import { ALL_REASONS, phaseOf } from '../../model/status/status.js';
import { parseWorkload } from '../../model/workload/workload.js';
import { folderOf } from '../support/files.js';
import { examples, isShownAs, PAGES, read, transcripts } from '../support/manual.js';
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
  const typed = transcripts().flatMap(({ steps }) => steps.map(({ command }) => `${command}\n`));
  const shell = [...examples('sh'), ...typed].join('').replace(/ # .*/g, '');
  const lines = [...shell.matchAll(/(?<=^|[|(=] ?|:7233 )rollkeeper ([^|)\n]*)/gm)].map(([, args]) =>
    args.match(/'[^']*'|\S+/g),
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
  expect(missingFrom('docs/reasons.md', ALL_REASONS)).toEqual([]);
});

test('every reason is listed under its own phase', () => {
  const rows = read('docs/reasons.md')
    .split(/^## /m)
    .flatMap((section) =>
      [...section.matchAll(/^\| (?:(\w+) +\| )?(`[^|]*)/gm)].flatMap(([, phase = /\w+/.exec(section)[0], cell]) =>
        cell.match(/\w+/g).map((reason) => `${phase} (${reason})`),
      ),
    );
  expect(rows.sort()).toEqual(ALL_REASONS.map((reason) => `${phaseOf(reason)} (${reason})`).sort());
});

test('output may differ from the manual in times, pods and progress, and in nothing else', () => {
  const shown = '...\nweb-7d5b87ccd8-p6t6z   Halted   2/4   1m3s   2026-11-03T14:02:11Z';
  const printed = 'Waiting.\nweb-d75dc5c4d-2rpjm     Halted   2/4   9s   2027-01-01T00:00:00Z';
  expect(isShownAs(printed, shown)).toBe(true);
  for (const other of [printed.replace('Halted', 'Held'), printed.replace('2/4', '3/4'), `${printed}\nMore.`])
    expect(isShownAs(other, shown)).toBe(false);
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
  expect(ofKind('AutoApplyConfig')).not.toEqual([]);
  expect(ofKind('AutoApplyConfig').flatMap((config) => configSchema.parse(config).problems)).toEqual([]);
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
  const values = Object.assign({}, ...yaml.filter(({ kind }) => !kind));
  expect(await renderChart(values)).toMatch(/strimzipodsets.*temporal.example.com:7233/s);
});

test('the IAM policy allows just the calls that the stand-in for AWS serves', () => {
  const allowed = JSON.parse(examples('json')[0]).Statement.flatMap(({ Action }) => Action);
  expect(allowed.sort()).toEqual(
    Object.keys(ACTIONS)
      .map((action) => `autoscaling:${action}`)
      .sort(),
  );
});
