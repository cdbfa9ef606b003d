import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { whyOutOfScope } from '../../activities/restart/check-scope.js';
import { fillQuery } from '../../model/checks/query.js';
import { examples } from '../support/manual.js';

const TOKEN = { prometheusUrl: 'http://127.0.0.1', prometheusTokenFile: 'token' };

test.each([
  ['up{pod="web", namespace="shop"}', undefined],
  ["max_over_time({__name__='up', namespace = 'shop'}[5m:1m]) or vector(0) # up", undefined],
  ['up', /^up lacks namespace="shop"/],
  ['up{namespace="shop"} + on() sum(rate(sales[5m]))', /^sales lacks/],
  ['up{namespace="shop2"}', /lacks/],
  ['up{namespace!="shop"}', /lacks/],
  ['up{namespace=~"shop"}', /lacks/],
  ['up{exported_namespace="shop"}', /lacks/],
  [`up{pod='namespace="shop"'}`, /lacks/],
  ['up{pod="web" # namespace="shop"\n}', /lacks/],
  ['up{namespace="shop" or namespace="pay"}', /not plain PromQL/],
  ['max(', /not plain PromQL/],
])('in an annotation in shop, %s is refused with %p', (query, cause) => {
  expect(whyOutOfScope(TOKEN, query, 'shop')).toEqual(cause && expect.stringMatching(cause));
});

test.each([
  [{ prometheusUrl: 'http://ann:word@127.0.0.1' }, true],
  [{ prometheusPasswordFile: 'password' }, true],
  [{ prometheusSigv4Region: 'eu-west-1' }, true],
  [{ prometheusTenant: 'all' }, true],
  [{ prometheusUrl: 'http://127.0.0.1' }, false],
  [{ ...TOKEN, prometheusTrustAnnotations: true }, false],
])('with %j, annotations are confined: %s', (flags, expected) => {
  expect(whyOutOfScope(flags, 'up', 'shop') !== undefined).toBe(expected);
});

test("the manual's checks are within scope", () => {
  const { spec } = parse(examples('yaml').find((text) => text.includes('name: error-rate')));
  const annotation = parse(/autoapply.io\/checks='(.*)'/.exec(examples('sh').join(''))[1]);
  for (const { query } of [...spec.checks, ...annotation])
    expect(
      whyOutOfScope(TOKEN, fillQuery(query, { namespace: 'shop', workload: 'web', pods: ['a'] }), 'shop'),
    ).toBeUndefined();
});
