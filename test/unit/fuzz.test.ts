import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command, InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { register as freeze } from '../../client/commands/freeze.js';
import { register as history } from '../../client/commands/history.js';
import { register as refresh } from '../../client/commands/refresh.js';
import { isWorkflowId, splitId, splitTarget } from '../../client/target.js';
import { KubeError } from '../../kube/errors.js';
import { splitLines, splitList } from '../../kube/json-stream.js';
import { loadContext } from '../../kube/kubeconfig/load.js';
import { proxyFor } from '../../kube/kubeconfig/proxy.js';
import { annotate } from '../../model/annotator/annotate.js';
import { parseAnnotatorConfig } from '../../model/annotator/config.js';
import { parseFieldPath } from '../../model/annotator/field-spec.js';
import { parsePattern } from '../../model/annotator/selector.js';
import { parseChecks } from '../../model/checks/check.js';
import { fillQuery, mistakeIn, variablesIn } from '../../model/checks/query.js';
import { formatDuration, parseDuration, parseLongDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { parseSelector } from '../../model/kube/labels.js';
import { YamlFile } from '../../model/manifest/document.js';
import { goJson, parseExactly } from '../../model/manifest/json.js';
import { decodeText, manifestsIn, tidyYaml } from '../../model/manifest/objects.js';
import { readCanary } from '../../model/policy/canary.js';
import { parseTime } from '../../model/policy/freezes.js';
import { readSettings } from '../../model/policy/settings.js';
import { parseSourcePattern } from '../../model/policy/source-list.js';
import { parseSchedule } from '../../model/policy/windows.js';
import { parseDrainRecord } from '../../model/refresh/drain.js';
import { parseTags, readWishes } from '../../model/refresh/request.js';
import { readRollback } from '../../model/policy/rollback.js';
import { describeTime } from '../../model/text.js';
import { register as worker } from '../../worker/command.js';
import { workflowId } from '../../workflows/contract.js';
import { folderOf } from '../support/files.js';
import { expectNoSlip, fuzz, mutationsOf, SETTINGS } from '../support/fuzz.js';

const MANIFESTS = [
  'apiVersion: v1\nkind: ConfigMap\nmetadata: &m\n  name: a # note\ndata:\n  <<: {x: "1\\n"}\n  y: |+\n    text\n\n  z: >-\n    a\n    b\n---\n',
  '{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "n": 1e3}]}',
  "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: &n a}\nspec:\n  template:\n    spec:\n      containers:\n      - envFrom: [{configMapRef: {name: *n}}]\n        n: !!int '0x1F'\n",
];
const YAML = [
  ...':-?[]{},#&*!|>\'"%\\\t\r\n \uFEFF\0\u2028',
  '---\n',
  '...\n',
  '- ',
  '<<: ',
  '*m',
  '&m ',
  '!!binary ',
  '!!float ',
  '!!omap ',
  'null',
  '__proto__: ',
  '9',
  '\\u',
  '\n  ',
];
const WINDOWS = '[{"cron": "0 22 * * 1-5", "duration": "2h", "timeZone": "Europe/Berlin"}]';
const QUERY = 'sum(rate(errors{namespace="$namespace",pod=~"${pods}"}[1m])) # it\'s `$workload`';
const CHECKS = `- name: errors\n  query: >-\n    ${QUERY}\n  max: 0.5\n  interval: 10s\n  selector: {matchLabels: {a: b}}\n`;
const KUBECONFIG = `current-context: a
contexts: [{name: a, context: {cluster: a, user: a, namespace: shop}}]
clusters:
- name: a
  cluster: &m {server: 'https://example.com:6443/', certificate-authority-data: YQ==}
users:
- name: a
  user:
    token: hunter2
    exec: {command: ./login, args: [1], env: [{name: A, value: b}]}
`;
const JSON_MARKS = [...'{}[]",:\\ 0-e.', 'null', '9007199254740993', '\\ud800', '"__proto__":'];
const VALUES = [
  'true',
  '25%',
  '1h30m',
  'configmap/a, secret/b',
  'sts/db',
  'web-.*,api',
  'rollout',
  '90',
  'auto',
  WINDOWS,
];
const KEYS = [
  ...[
    'ignore',
    'enabled',
    'strategy',
    'max-unavailable',
    'debounce',
    'ignore-sources',
    'extra-sources',
    'windows',
    'after',
    'drain-timeout',
    'join-timeout',
    'canary',
    'canary-soak',
    'checks',
    'health-timeout',
    'min-ready',
    'rollback',
    'volume-updates',
  ].map((name) => `autoapply.io/${name}`),
  ...['configmap.reloader.stakater.com/reload', 'wave.pusher.com/extra-secrets'],
  ...['instance-refresh', 'instance-warmup-seconds', 'instance-refresh-min-healthy-percentage'].map(
    (name) => `alpha.giantswarm.io/${name}`,
  ),
];

function readAnnotations(text) {
  const annotations = Object.fromEntries(KEYS.map((key) => [key, text]));
  const readers = [(own) => readSettings('shop', own, {}), readWishes, readCanary, readRollback];
  expectNoSlip(readers.flatMap((read) => read(annotations).problems));
}

const annotator = parseAnnotatorConfig(
  {
    fieldSpecs: [{ path: 'spec/template/metadata/annotations', create: true }],
    prefix: 'example.com',
    targets: [{}],
    resources: [{ kind: 'ConfigMap|Secret' }],
  },
  'config',
);

/** What has been annotated can be read again, and needs no second pass. */
function annotateTwice(text) {
  const once = (input) => {
    const file = new YamlFile('in.yaml', input, 'kustomize');
    return annotate([file], manifestsIn(file), annotator).texts[0];
  };
  const first = once(tidyYaml(decodeText(Buffer.from(text), 'in.yaml')));
  expect(() => expect(once(first)).toBe(first)).not.toThrow();
}

const kubeconfig = join(folderOf(), 'config');

function readKubeconfig(text) {
  writeFileSync(kubeconfig, text);
  expect(loadContext({ kubeconfig }).cluster.server).toMatch(/^https?:/i);
}

function fillIfSound(query) {
  const mistake = mistakeIn(query);
  if (mistake) throw new PlainError(mistake);
  const filled = fillQuery(query, { namespace: 'shop', workload: 'web', pods: ['web-1'] });
  expect(variablesIn(filled).filter((name) => /^(namespace|workload|pods)$/.test(name))).toEqual([]);
}

test.each([
  ['a duration', parseDuration, ['1h30m', '1.5s', '500ms'], [...'0123456789.hms-e ']],
  [
    'a label selector',
    parseSelector,
    ['a=b,c!=d', 'x.io/a in (b, c),!d', 'n>1'],
    [...',()!=<>/. a-', ' in ', ' notin '],
  ],
  [
    'a name pattern',
    (text) => parsePattern(text).test('web-1'),
    ['foo*', '(?i)web-\\d+', 'a|[b-d]{2}'],
    [...'*+?.()[]{}|\\^$a', '{1000}', '(?P<'],
  ],
  ['a field path', parseFieldPath, ['spec/containers[]/env', 'metadata/a\\/b'], [...'/\\[]a']],
  ['a duration in days', parseLongDuration, ['30d', '1d12h'], [...'0123456789.dhms-']],
  [
    'a time',
    (text) => describeTime(parseTime(text)),
    ['2027-01-04T08:00:00Z', '2028-02-29T23:59:59.999+01:00'],
    [...'0123456789-+:.TZ'],
  ],
  [
    'a target',
    (text) => expect(Object.values(splitTarget(text)).join('/')).toBe(text),
    ['deployment/web', 'tag/a=b/c'],
    [...'/:.a\n'],
  ],
  [
    'a source pattern',
    (text) => parseSourcePattern(text).test('configmap/web'),
    ['cm/web-*', 'secret/(a|b).+', 'configmap/a.b'],
    [...'/*+?.()[]{}|\\^$a-', 'constructor'],
  ],
  ["a check's query", fillIfSound, [QUERY], [...'$"\'`\\#{}=~! \n', '$pods', '${', '=~']],
  ['a list of checks', parseChecks, [CHECKS, '[{"name": "a", "query": "up", "min": 1}]'], YAML],
  ['a kubeconfig', readKubeconfig, [KUBECONFIG], YAML],
  [
    'a proxy',
    (text) => proxyFor(new URL('https://example.com'), text, {}),
    ['socks5://user:word@example.com:1080', '[2001:db8::1]:3128'],
    [...':/@[]%.0 '],
  ],
  [
    'a list of exceptions to a proxy',
    (text) => {
      for (const host of ['a.example.com', '192.0.2.1:6443', '[2001:db8::1]'])
        proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'example.com', NO_PROXY: text });
    },
    ['.example.org,192.0.2.128/25', '[2001:db8::2]:443,2001:db8:1::/48'],
    [...',:/[]%*.0f', '%eth0'],
  ],
  ['an object in JSON', (text) => goJson(parseExactly(text)), ['{"a":[1,"b",{"c":9007199254740993}]}'], JSON_MARKS],
  ["a drain's record", parseDrainRecord, ['{"instance":"i-1","since":1,"timeout":2,"pods":["a"]}'], JSON_MARKS],
  ['a manifest to annotate', annotateTwice, [...MANIFESTS, MANIFESTS[0] + MANIFESTS[2]], YAML],
  ['a tag filter', parseTags, ['a=b,c:d=e=f'], [...'=,a', '__proto__']],
  ['a schedule', parseSchedule, [WINDOWS], [...'*/-,0 9L#W?"[]{}', '31 2', 'MON', '@daily']],
  ['an annotation', readAnnotations, VALUES, [...',/%.*()[]{}"\\ -0a']],
  [
    'a manifest',
    (text) => manifestsIn(new YamlFile('in.yaml', tidyYaml(decodeText(Buffer.from(text), 'in.yaml')))),
    MANIFESTS,
    YAML,
  ],
])('%s gives a result or a clear error', (_, parse, samples, tokens) => {
  fuzz(mutationsOf(samples, tokens), parse);
});

test('the value of a flag gives a result or a clear error', () => {
  const program = new Command();
  for (const register of [worker, freeze, history, refresh]) register(program);
  // Those that name a file would read it.
  const options = program.commands
    .flatMap((command) => command.options)
    .filter(({ parseArg, flags }) => parseArg && !/<(file|path)>/.test(flags));
  const samples = ['30d', '90', '25%', 'true', '[::1]:8080', 'https://example.com/a', '2027-01-04T08:00:00Z', 'a=b'];
  const parseAll = (text) => {
    for (const option of options) {
      try {
        expect(option.parseArg(text, undefined)).not.toBeNaN();
      } catch (error) {
        if (!(error instanceof InvalidArgumentError)) throw error;
        expectNoSlip([error.message]);
      }
    }
  };
  expect(options.length).toBeGreaterThan(15);
  fuzz(mutationsOf(samples, [...':/[]%.,=-0dhs ']), parseAll);
});

test('a workflow id fits its column, and reads back unless it was cut', () => {
  const names = mutationsOf(['web', 'system:a', 'a=b,c=d'], [...':/~a😀']);
  const check = (name) => {
    const target = { namespace: 'shop', kind: 'tag', name };
    const id = workflowId('refresh', 'default', target);
    expect([isWorkflowId(id), [...id].length <= 255]).toEqual([true, true]);
    expect(splitId(id)).toMatchObject([...id].length < 255 ? target : { kind: 'tag' });
  };
  fc.assert(fc.property(names, check), SETTINGS);
});

async function* inChunks(text, size) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test('a list or a watch, in chunks of any size, reads as JSON.parse reads it or is refused', async () => {
  const list = JSON.stringify({ metadata: { continue: '["' }, items: [{ a: ['é\\', {}] }, { b: '}]' }] });
  const attempt = async (read) => {
    try {
      return await read();
    } catch (error) {
      if (error instanceof KubeError || error.name === 'SyntaxError') return 'refused';
      throw error;
    }
  };
  const check = async (text, pieces) => {
    const [size, items, events] = [Math.ceil(text.length / pieces) || 1, [], []];
    const parse = (json) => JSON.parse(Buffer.from(json).toString());
    const whole = await attempt(() => parse(text));
    const rest = await attempt(() => splitList(inChunks(text, size), (item) => items.push(item)));
    expect(rest === 'refused').toBe(whole === 'refused');
    const objects = whole?.items?.filter?.((item) => typeof item === 'object' && item !== null) ?? [];
    expect(items.map(goJson)).toEqual(expect.arrayContaining(objects.map(goJson)));
    const watched = await attempt(async () => {
      await splitLines(inChunks(`${text}\n`, size), (event) => events.push(event));
      return goJson(events);
    });
    expect(watched).toBe(await attempt(() => goJson(text.split('\n').map(parse))));
  };
  await fc.assert(fc.asyncProperty(mutationsOf([list], JSON_MARKS), fc.integer({ min: 1, max: 80 }), check), SETTINGS);
});

test.each([
  ['a list of checks', parseChecks],
  ['a kubeconfig', readKubeconfig],
])('%s that is nested without end is refused before the stack runs out', (_, parse) => {
  for (const opener of ['[', '- ', '? ']) expect(() => parse(opener.repeat(30_000))).toThrow('more than 100 levels');
});

test('every duration reads back as it was written', () => {
  fc.assert(
    fc.property(fc.nat(2 ** 31 - 1), (time) => parseDuration(formatDuration(time)) === time),
    SETTINGS,
  );
});
