import { createContext, runInContext } from 'node:vm';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseFieldPath } from '../../model/annotator/field-spec.js';
import { parsePattern } from '../../model/annotator/selector.js';
import { formatDuration, parseDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import { parseSelector } from '../../model/labels.js';
import { YamlFile } from '../../model/manifest/document.js';
import { decodeText, manifestsIn } from '../../model/manifest/objects.js';
import { parseTags, readWishes } from '../../model/refresh/request.js';
import { readSettings } from '../../model/settings.js';
import { parseSchedule } from '../../model/windows.js';

const SETTINGS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 200) };

/** Valid samples, spliced with each other, with the grammar's own tokens, with long runs of those, and with any text. */
function mutationsOf(samples, tokens) {
  const token = fc.constantFrom(...tokens);
  const run = fc
    .tuple(token, fc.constantFrom(70, 3000, 30_000))
    .map(([text, times]) => text.repeat(times / text.length));
  const insert = fc.oneof(
    { arbitrary: token, weight: 12 },
    fc.constantFrom(...samples),
    fc.string({ unit: 'binary', maxLength: 3 }),
    run,
  );
  const splices = fc.array(fc.tuple(fc.noBias(fc.nat(1000)), fc.nat(4), insert), { maxLength: 4 });
  return fc.tuple(fc.constantFrom(...samples), splices).map(([sample, edits]) =>
    edits.reduce((text, [place, cut, added]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + added + text.slice(at + cut);
    }, sample),
  );
}

const MANIFESTS = [
  'apiVersion: v1\nkind: ConfigMap\nmetadata: &m\n  name: a # note\ndata:\n  <<: {x: "1\\n"}\n  y: |+\n    text\n\n  z: >-\n    a\n    b\n---\n',
  '{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "n": 1e3}]}',
  "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: &n a}\nspec:\n  template:\n    spec:\n      containers:\n      - envFrom: [{configMapRef: {name: *n}}]\n        n: !!int '0x1F'\n",
];
const YAML = [
  ...':-?[]{},#&*!|>\'"%\\\t\r\n \uFEFF\0',
  '---\n',
  '...\n',
  '- ',
  '<<: ',
  '*m',
  '&m ',
  '!!binary ',
  '!!float ',
  'null',
  '__proto__: ',
  '9',
  '\\u',
  '\n  ',
];
const WINDOWS = '[{"cron": "0 22 * * 1-5", "duration": "2h", "timeZone": "Europe/Berlin"}]';
const VALUES = ['true', '25%', '1h30m', 'configmap/a, secret/b', 'sts/db', 'web-.*,api', 'rollout', '90', WINDOWS];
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
  ].map((name) => `autoapply.io/${name}`),
  ...['configmap.reloader.stakater.com/reload', 'wave.pusher.com/extra-secrets'],
  ...['instance-refresh', 'instance-warmup-seconds', 'instance-refresh-min-healthy-percentage'].map(
    (name) => `alpha.giantswarm.io/${name}`,
  ),
];

function readAnnotations(text) {
  const annotations = Object.fromEntries(KEYS.map((key) => [key, text]));
  const problems = [...readSettings('shop', annotations, {}).problems, ...readWishes(annotations).problems];
  expect(problems.filter((problem) => /Cannot read prop|is not a function|call stack/.test(problem))).toEqual([]);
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
  ['a tag filter', parseTags, ['a=b,c:d=e=f'], [...'=,a', '__proto__']],
  ['a schedule', parseSchedule, [WINDOWS], [...'*/-,0 9L#W?"[]{}', '31 2', 'MON', '@daily']],
  ['an annotation', readAnnotations, VALUES, [...',/%.*()[]{}"\\ -0a']],
  [
    'a manifest',
    (text) => manifestsIn(new YamlFile('in.yaml', decodeText(Buffer.from(text), 'in.yaml'))),
    MANIFESTS,
    YAML,
  ],
])('%s gives a result or a clear error', (_, parse, samples, tokens) => {
  const context = createContext({ parse });
  let accepted = 0;
  const check = (text) => {
    try {
      // The limit is there to turn a hang into a failure.
      runInContext('parse(text)', Object.assign(context, { text }), { timeout: 20_000 });
      accepted++;
    } catch (error) {
      if (!(error instanceof PlainError)) throw error;
    }
  };
  fc.assert(fc.property(mutationsOf(samples, tokens), check), SETTINGS);
  expect(accepted).toBeGreaterThan(SETTINGS.numRuns / 20);
});

test('every duration reads back as it was written', () => {
  fc.assert(
    fc.property(fc.nat(2 ** 31 - 1), (time) => parseDuration(formatDuration(time)) === time),
    SETTINGS,
  );
});
