import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { whyUnfollowed } from '../../model/workload/following.js';
import { mergePolicy } from '../../model/policy/policy.js';
import { readSettings } from '../../model/policy/settings.js';
import { SEEDED } from '../support/model.js';

const R = 'reloader.stakater.com';
const SOURCES = {
  'configmap/app': {},
  'configmap/marked': { [`${R}/match`]: 'true' },
  'configmap/ignored': { [`${R}/ignore`]: 'true' },
  'secret/tls': { [`${R}/ignore`]: '' },
};
const ALL = ['configmap/app', 'configmap/marked', 'secret/tls'];

function followed(own, template = {}, optIn = false) {
  const workload = { settings: readSettings('shop', own, template), labels: {}, operators: [] };
  expect(workload.settings.problems).toEqual([]);
  const policy = { ...mergePolicy([], 'system'), optIn };
  return Object.keys(SOURCES).filter(
    (id) => !whyUnfollowed({ workload, policy, source: { id, annotations: SOURCES[id] } }),
  );
}

test.each(
  [
    [{}, ALL, []],
    [{ [`${R}/auto`]: 'True' }, ALL],
    [{ [`${R}/auto`]: '0' }, []],
    [{ [`secret.${R}/auto`]: 't' }, ['secret/tls']],
    [{ [`secret.${R}/auto`]: 'false' }, ['configmap/app', 'configmap/marked'], []],
    [{ [`${R}/search`]: 'true' }, ['configmap/marked']],
    [{ [`configmap.${R}/reload`]: 'ap, ignored, mark.*' }, ['configmap/marked']],
    [{ [`secret.${R}/reload`]: 'tls', [`${R}/auto`]: 'false' }, ['secret/tls']],
    [{ [`secret.${R}/reload`]: 'tls', [`secrets.exclude.${R}/reload`]: 'tls' }, []],
    [{ [`${R}/auto`]: 'true', [`configmaps.exclude.${R}/reload`]: 'app,marked' }, ['secret/tls']],
    [{ 'wave.pusher.com/update-on-config-change': 'true' }, ALL],
    [{ 'wave.pusher.com/extra-configmaps': 'app,elsewhere/app' }, ALL, []],
    [{ [`${R}/auto`]: '' }, ALL, []],
    [{ [`${R}/auto`]: 'no' }, []],
    [{ [`${R}/auto`]: 'true', [`configmaps.exclude.${R}/reload`]: 'mark.*,app' }, ['configmap/marked', 'secret/tls']],
    [{ [`configmap.${R}/reload`]: 'a(, app' }, ['configmap/app']],
    [{ [`configmap.${R}/reload`]: 'a(' }, []],
    [{ [`configmap.${R}/reload`]: 'mar|pp' }, ['configmap/app', 'configmap/marked']],
    [{ 'autoapply.io/ignore-sources': 'configmap/m*, secrets/t.s|x' }, ['configmap/app']],
    [{ 'autoapply.io/max-unavailable': '1' }, ALL],
    [{ 'autoapply.io/enabled': 'false', [`${R}/auto`]: 'true' }, []],
  ].map(([annotations, byDefault, whenOptIn = byDefault]) => [annotations, byDefault, whenOptIn]),
)('%j follows %j, and in OptIn mode %j', (annotations, byDefault, whenOptIn) => {
  expect([followed(annotations), followed(annotations, {}, true)]).toEqual([byDefault, whenOptIn]);
});

test("Reloader's annotations on the template count for each kind that the workload's own do not choose", () => {
  const template = { [`${R}/auto`]: 'true' };
  expect(followed({}, template, true)).toEqual(ALL);
  expect(followed({ [`${R}/search`]: 'true' }, template, true)).toEqual(['configmap/marked']);
  expect(followed({ [`deployment.${R}/pause-period`]: '1m' }, template, true)).toEqual(ALL);
  expect(followed({ [`secrets.exclude.${R}/reload`]: 'tls' }, template, true)).toEqual(ALL.slice(0, 2));
  const lists = [{ [`secret.${R}/reload`]: 'tls' }, { [`configmap.${R}/reload`]: 'app' }];
  expect(followed(...lists, true)).toEqual(['configmap/app', 'secret/tls']);
});

test("no value of Reloader's for choosing sources holds a workload, or has it follow what is excluded", () => {
  const keys = ['', 'configmap.', 'secret.'].flatMap((kind) =>
    ['auto', 'search', 'reload'].map((name) => `${kind}${R}/${name}`),
  );
  const annotations = fc.dictionary(
    fc.constantFrom(...keys),
    fc.oneof(fc.constantFrom('true', '', '.*', '('), fc.string()),
  );
  fc.assert(
    fc.property(annotations, annotations, fc.boolean(), (own, template, optIn) => {
      expect(followed({ ...own, [`secrets.exclude.${R}/reload`]: '*, tls' }, template, optIn)).not.toContain(
        'secret/tls',
      );
    }),
    SEEDED,
  );
});

test('a value that Reloader passes over is warned of, once', () => {
  const { selection } = readSettings('shop', { [`${R}/auto`]: 'yes', [`secret.${R}/reload`]: 'a(' }, {});
  expect(selection.mistakes).toEqual([expect.stringContaining('/auto'), expect.stringContaining('/reload')]);
});

test.each([
  ['autoapply.io/ignore', 'yes'],
  ['autoapply.io/strategy', 'Evict!'],
  ['autoapply.io/max-unavailable', '0'],
  ['autoapply.io/max-unavailable', '150%'],
  ['autoapply.io/debounce', '30'],
  ['autoapply.io/health-timeout', '0s'],
  ['autoapply.io/extra-sources', 'flags'],
  ['wave.pusher.com/extra-secrets', 'elsewhere/tls'],
  ['autoapply.io/ignore-sources', 'secret/a('],
  ['autoapply.io/volume-updates', 'never'],
])('%s: %s is a problem that names the annotation', (key, value) => {
  const wave = { 'wave.pusher.com/update-on-config-change': 'true' };
  expect(readSettings('shop', { [key]: value }, wave).problems).toEqual([expect.stringContaining(key)]);
});

test('a misspelt key is noticed, and a pause period is read', () => {
  const annotations = { 'autoapply.io/ignored': 'true', [`deployment.${R}/pause-period`]: '1h30m' };
  expect(readSettings('shop', annotations, {})).toMatchObject({ unknown: ['autoapply.io/ignored'], gather: 5_400_000 });
});
