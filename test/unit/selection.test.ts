import { expect, test } from '@jest/globals';
import { whyUnfollowed } from '../../model/selection.js';
import { readSettings } from '../../model/settings.js';

const R = 'reloader.stakater.com';
const SOURCES = {
  'configmap/app': {},
  'configmap/marked': { [`${R}/match`]: 'true' },
  'configmap/ignored': { [`${R}/ignore`]: 'true' },
  'secret/tls': {},
};
const ALL = ['configmap/app', 'configmap/marked', 'secret/tls'];

function followed(own, template = {}, optIn = false) {
  const { selection, problems } = readSettings('shop', own, template);
  expect(problems).toEqual([]);
  return Object.keys(SOURCES).filter((id) => !whyUnfollowed(selection, id, SOURCES[id], optIn));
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
    [{ 'autoapply.io/max-unavailable': '1' }, ALL],
    [{ 'autoapply.io/enabled': 'false', [`${R}/auto`]: 'true' }, []],
  ].map(([annotations, byDefault, whenOptIn = byDefault]) => [annotations, byDefault, whenOptIn]),
)('%j follows %j, and in OptIn mode %j', (annotations, byDefault, whenOptIn) => {
  expect([followed(annotations), followed(annotations, {}, true)]).toEqual([byDefault, whenOptIn]);
});

test("Reloader's annotations on the template count only when the workload has none", () => {
  const template = { [`${R}/auto`]: 'true' };
  expect(followed({}, template, true)).toEqual(ALL);
  expect(followed({ [`${R}/search`]: 'true' }, template, true)).toEqual(['configmap/marked']);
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
  [`configmap.${R}/reload`, 'a('],
])('%s: %s is a problem that names the annotation', (key, value) => {
  expect(readSettings('shop', { [key]: value }, {}).problems).toEqual([expect.stringContaining(key)]);
});

test('a misspelt key is noticed, and a pause period is read', () => {
  const annotations = { 'autoapply.io/ignored': 'true', [`deployment.${R}/pause-period`]: '1h30m' };
  expect(readSettings('shop', annotations, {})).toMatchObject({ unknown: ['autoapply.io/ignored'], gather: 5_400_000 });
});
