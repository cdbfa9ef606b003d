import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { queryPrometheus } from '../../activities/restart/prometheus.js';
import { renderChart } from '../../deploy/helm.js';
import { doubtOfCheck } from '../../model/restart/health/readings.js';
import { recordWithReading } from '../../model/restart/health/readings.js';
import { parseChecks } from '../../model/checks/check.js';
import { fillQuery } from '../../model/checks/query.js';
import { readingOf, withReading } from '../../model/checks/readings.js';
import { checksFor } from '../../model/restart/health/analysis.js';
import { canaryFor } from '../../model/policy/canary.js';
import { issue } from '../support/certificates.js';
import { objectsIn } from '../support/chart.js';
import { folderOf } from '../support/files.js';
import { SEEDED } from '../support/model.js';
import { Simulation } from '../support/simulation.js';

const textOf = (...checks) =>
  JSON.stringify(checks.map((fields) => ({ name: 'errors', query: 'e', max: 0.05, interval: '2s', ...fields })));
const aCheck = (fields = {}) => parseChecks(textOf(fields))[0];

describe('a declaration', () => {
  test('may be YAML, with a BOM, CRLF and comments, and has defaults', () => {
    const text = `\ufeff# ours\r\n- name: up\r\n  query: |\r\n    # it's $pods\r\n    up{pod=~"$pods"}\r\n  min: 1\r\n`;
    expect(parseChecks(text)).toMatchObject([{ name: 'up', min: 1, interval: 30_000, failureLimit: 3 }]);
  });

  test.each([
    ['[{', /YAML or JSON/],
    [textOf({ max: undefined }), /needs a min or a max/],
    [textOf({ min: 1 }), /min is above its max/],
    [textOf({ failurelimit: 1 }), /failurelimit/],
    [textOf({ interval: '10ms' }), /at least 1s/],
    [textOf({ query: 'e{pod=~"$pod"}' }), /\$pod is not one of/],
    [textOf({ query: 'e{pod="$pods"}' }), /match it with =~/],
    [textOf({ query: 'e{job=$workload}' }), /within quotes/],
    [textOf({}, {}), /one name/],
  ])('%s is refused', (text, cause) => expect(() => parseChecks(text)).toThrow(cause));

  test('replaces those of its name from further out, and a mistyped one names its object', () => {
    const cluster = new Simulation({ replicas: 2 });
    cluster.policy.checks = parseChecks(textOf({}, { name: 'kept' }, { name: 'other', namespaces: ['pay'] }));
    const within = (text) => checksFor({ ...cluster.state(), namespaceAnnotations: { 'autoapply.io/checks': text } });
    expect(within(textOf({ max: 1 })).checks.map(({ name, max }) => `${name} ${max}`)).toEqual([
      'kept 0.05',
      'errors 1',
    ]);
    expect(within('5').problems).toEqual([expect.stringContaining('Correct the annotation on namespace/shop')]);
  });
});

test('whatever a name holds, it stays text in a query and matches itself alone', () => {
  const name = fc.string({ unit: fc.constantFrom(...'ab.-"\'`\\|$&*()#\n'), minLength: 1 });
  const property = fc.property(name, fc.array(name, { minLength: 1 }), name, (workload, pods, stranger) => {
    const query = fillQuery('e{job="$workload",pod=~"${pods}"}', { namespace: 'shop', workload, pods });
    const [job, regex] = /^e\{job=("[^"\n]*"),pod=~("[^"\n]*")\}$/
      .exec(query)
      .slice(1)
      .map((text) => JSON.parse(text.replace(/\\\\|\\x/g, (escape) => (escape === '\\x' ? '\\u00' : escape))));
    const matches = (pod) => new RegExp(`^${regex}$`).test(pod);
    expect([job, pods.every(matches), matches(stranger)]).toEqual([workload, true, pods.includes(stranger)]);
  });
  fc.assert(property, SEEDED);
});

test.each([
  [[0, 0.05], 'within', '0.05'],
  [[0, 0.3, 0.1], 'outside', '0.3'],
  [[0.050001], 'outside', '0.050001'],
  [[Infinity], 'outside', 'Infinity'],
  [[NaN, 0.3], 'outside', '0.3'],
  [[NaN, 0], 'inconclusive', 'the query gives NaN'],
  [[], 'inconclusive', 'the query finds no data'],
])('the series %p are %s', (values, outcome, text) => {
  expect(readingOf(aCheck(), { values }, 0)).toEqual({ at: 0, outcome, text });
});

test.each([
  [false, undefined, undefined, false],
  [false, 'true', undefined, true],
  [false, 'true', 'false', false],
  [true, 'false', undefined, false],
  [false, 'false', 'true', true],
  [false, undefined, 'yes please', true],
])('with canary %s, %s on the namespace and %s on the source, it is %s', (canary, outer, own, enabled) => {
  const annotations = (value) => (value ? { 'autoapply.io/canary': value } : {});
  const sources = [{ id: 'configmap/web', source: { annotations: annotations(own) } }];
  const scope = { policy: { canary, enforced: [] }, namespaceAnnotations: annotations(outer), sources };
  expect(canaryFor(scope, 'configmap/web').enabled).toBe(enabled);
});

test.each([
  [['within', 'within', 'inconclusive'], undefined],
  [['outside', 'within', 'inconclusive'], 'the old pods read outside too'],
  [['inconclusive', 'inconclusive', 'inconclusive'], expect.stringContaining('there is no telling')],
])('a failed check whose baselines were %j leaves the doubt %j', (outcomes, doubt) => {
  const check = aCheck();
  const failing = (outcome) => ({
    ...readingOf(check, { values: [1] }, 0),
    baseline: { of: 'oldPods', outcome, text: outcome },
  });
  const tally = outcomes.reduce((before, outcome) => withReading(check, before, failing(outcome)), undefined);
  expect(doubtOfCheck({ analysis: { open: [{ check, tally }] } })).toEqual(doubt);
});

describe('a rollout', () => {
  const calm = (rounds) =>
    Array(rounds)
      .fill([['replace'], ['start'], ['turn']])
      .flat();
  const on = (cluster, value) => cluster.pods.filter(({ startedOn }) => startedOn.includes(value));

  test('never takes a config that fails, or that cannot be judged, past its first pods', () => {
    const options = fc.record({ replicas: fc.integer({ min: 2, max: 9 }), canary: fc.boolean() });
    const event = fc.oneof(
      { weight: 8, arbitrary: fc.tuple(fc.constantFrom('turn', 'turn', 'replace', 'start')) },
      fc.tuple(fc.constant('setPrometheusDown'), fc.boolean()),
      fc.tuple(fc.constant('signal'), fc.constantFrom('pause', 'resume')),
      fc.tuple(fc.constant('terminate')),
    );
    const events = fc.array(event, { maxLength: 40, size: 'max' });
    const limit = fc.integer({ min: 1, max: 4 });
    const property = fc.property(
      options,
      limit,
      events,
      fc.constantFrom('1', '2'),
      (given, failureLimit, events, fix) => {
        const cluster = new Simulation({ ...given, checks: [aCheck({ failureLimit })] });
        const first = given.canary ? 1 : Math.floor(given.replicas / 2);
        cluster.play([
          ['edit', 'a', 'errors'],
          ...events,
          ['setPrometheusDown', false],
          ['signal', 'resume'],
          ...calm(8),
        ]);
        const { reason, checkpoint } = cluster.record.status;
        const failed = on(cluster, 'errors');
        expect([reason, failed.length, checkpoint.checks.tallies[0].outside]).toEqual([
          'CheckFailed',
          first,
          failureLimit,
        ]);

        // After a fix or an undo, no sound pod goes while a failed one is left, and no failed one waits for a reading.
        const sound = cluster.pods.filter((pod) => !failed.includes(pod));
        cluster.play([['setPrometheusDown', true], ['edit', 'a', fix], ...calm(10)]);
        expect(cluster.record.status.reason).toBe('CheckInconclusive');
        expect([on(cluster, 'errors'), sound.filter((pod) => !cluster.pods.includes(pod))]).toEqual([[], []]);

        cluster.play([['setPrometheusDown', false], ...calm(25)]);
        expect([cluster.record.status.phase, on(cluster, `${fix} 1`).length]).toEqual(['Completed', given.replicas]);
      },
    );
    fc.assert(property, { ...SEEDED, numRuns: 25 });
  });

  test.each([
    ['soak', true, 3],
    ['min-ready', false, 2],
  ])('is checked for all of a %s that outlasts the readings it needs', (_, canary, spared) => {
    const cluster = new Simulation({ replicas: 4, canary, checks: [aCheck()] });
    cluster.policy.canarySoak = 120_000;
    cluster.overrides = { settings: { ...cluster.state().workload.settings, minReady: canary ? 0 : 120_000 } };
    cluster.play([['edit', 'a', '2'], ...calm(12)]);
    expect(cluster.record.status).toMatchObject({ phase: 'Rolling', checkpoint: { checks: { passed: false } } });
    on(cluster, '2 1')[0].startedOn = 'errors';
    cluster.play(calm(20));
    expect([cluster.record.status.reason, on(cluster, '1 1').length]).toEqual(['CheckFailed', spared]);
  });

  test('counts a reading once, though its step runs twice', () => {
    const check = aCheck({ failureLimit: 50 });
    const cluster = new Simulation({ replicas: 2, checks: [check] });
    cluster.play([['edit', 'a', '2'], ...calm(4), ['start']]);
    const reading = readingOf(check, { values: [1] }, cluster.now);
    cluster.record = recordWithReading(cluster.state(), check.id, reading);
    expect(cluster.record.status.checkpoint.checks.tallies).toMatchObject([{ outside: 1 }]);
    expect(recordWithReading(cluster.state(), check.id, reading)).toBeUndefined();
  });

  test('goes on past a failed check when that is removed, or under yolo', () => {
    for (const release of [(cluster) => (cluster.policy.checks = []), (cluster) => cluster.signal('yolo')]) {
      const cluster = new Simulation({ replicas: 4, checks: [aCheck()] });
      cluster.play([['edit', 'a', 'errors'], ...calm(8)]);
      release(cluster);
      cluster.play(calm(8));
      expect([cluster.record.status.phase, on(cluster, 'errors').length]).toEqual(['Completed', 4]);
    }
  });
});

describe('the connection', () => {
  let server, flags;
  beforeAll(async () => {
    const { ca, cert, key } = await issue('IP:127.0.0.1');
    server = createServer({ cert, key }, ({ url, headers }, response) => {
      if (headers.authorization !== 'Bearer renewed') return response.writeHead(401).end();
      if (url !== '/prometheus/api/v1/query') return response.end('<html>');
      const data = { resultType: 'scalar', result: [0, '+Inf'] };
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ data }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const folder = folderOf({ ca, token: 'expired' });
    flags = {
      prometheusUrl: `https://127.0.0.1:${server.address().port}/prometheus/`,
      prometheusCaFile: join(folder, 'ca'),
      prometheusTokenFile: join(folder, 'token'),
    };
  });
  afterAll(() => server.close());

  test('takes its token and CA from files, and says what goes wrong', async () => {
    const problem = async (changes) => (await queryPrometheus({ ...flags, ...changes }, 'e')).problem;
    expect(await problem()).toBe('Prometheus answered 401');
    writeFileSync(flags.prometheusTokenFile, 'renewed\n');
    expect(await queryPrometheus(flags, 'e')).toEqual({ values: [Infinity] });
    expect(await problem({ prometheusCaFile: undefined })).toMatch(/cannot be queried .*certificate/);
    expect(await problem({ prometheusUrl: `${flags.prometheusUrl}graph` })).toMatch(/does not lead to the API/);
    expect(await problem({ prometheusUrl: undefined })).toBe('the worker has no --prometheus-url');
    server.close().closeAllConnections();
    expect(await problem()).toMatch(/^Prometheus cannot be queried/);
  });

  test('is set up by the chart', async () => {
    const prometheus = { url: 'https://prometheus.test', tokenSecret: 'token', caSecret: 'ca' };
    const objects = objectsIn(await renderChart({ prometheus }));
    const worker = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'rollkeeper');
    const { containers, volumes } = worker.spec.template.spec;
    const [{ mountPath }] = containers[0].volumeMounts;
    const [token, ca] = volumes[0].projected.sources.map(({ secret }) => `${mountPath}/${secret.items[0].path}`);
    expect(containers[0].args.filter((arg) => arg.startsWith('--prometheus'))).toEqual([
      `--prometheus-url=${prometheus.url}`,
      `--prometheus-token-file=${token}`,
      `--prometheus-ca-file=${ca}`,
    ]);
  });
});
