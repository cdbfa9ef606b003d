import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { queryPrometheus } from '../../activities/restart/prometheus.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { parseChecks } from '../../model/checks/check.js';
import { fillQuery } from '../../model/checks/query.js';
import { readingOf } from '../../model/checks/readings.js';
import { MINUTE, SECOND } from '../../model/duration.js';
import { Daemon, freePort } from '../../worker/dev-server/daemon.js';
import { folderOf } from '../support/files.js';
import { examples } from '../support/manual.js';
import { eventually } from '../support/process.js';
import { afterTest, serve } from '../support/servers.js';

const BORN = Math.floor(Date.now() / MINUTE) * MINUTE - 10 * MINUTE;

/** A pod's counters, as scraped once a minute for five minutes. Of each 100 requests, `failing` failed. */
function scrapes(pod, from, failing) {
  const counters = Object.entries({ 200: 100 - failing, 500: failing }).filter(([, perMinute]) => perMinute > 0);
  return counters.flatMap(([code, perMinute]) =>
    [1, 2, 3, 4, 5].map((minute) => {
      const labels = `namespace="shop",pod="${pod}",code="${code}"`;
      return `http_requests_total{${labels}} ${minute * perMinute} ${from + minute * MINUTE - 20 * SECOND}\n`;
    }),
  );
}

/** The samples carry their own times, so that one scrape holds what would take ten minutes to gather. */
async function prometheusWith(samples) {
  const { port } = await serve(() => ({ headers: { 'content-type': 'text/plain' }, body: samples.join('') }));
  const job = { job_name: 'pods', scrape_interval: '1s', static_configs: [{ targets: [`127.0.0.1:${port}`] }] };
  const [folder, address] = [folderOf({ config: { scrape_configs: [job] } }), `127.0.0.1:${await freePort()}`];
  const args = [
    `--config.file=${folder}/config`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=${address}`,
  ];
  const daemon = new Daemon(await programPath('prometheus'), args, join(folder, 'log'));
  afterTest(() => daemon.stop('SIGKILL'));
  const flags = { prometheusUrl: `http://${address}` };
  await eventually(async () => expect(await queryPrometheus(flags, 'up')).toEqual({ values: [1] }));
  return flags;
}

test("the manual's check judges the new pods alone, at Prometheus' default of a scrape a minute", async () => {
  const { spec } = parse(examples('yaml').find((text) => text.includes('name: error-rate')));
  const [check] = parseChecks(JSON.stringify(spec.checks));
  const flags = await prometheusWith([
    ...scrapes('sound', BORN, 1),
    // A StatefulSet's pod has the name of the one before it.
    ...[scrapes('mended-0', BORN - 5 * MINUTE, 50), scrapes('mended-0', BORN, 0)].flat(),
    ...[scrapes('broken-0', BORN - 5 * MINUTE, 0), scrapes('broken-0', BORN, 10)].flat(),
  ]);
  const readingsOf = (pod) =>
    Promise.all(
      [30, 60, 90, 120, 150, 180].map(async (seconds) => {
        const age = seconds * SECOND;
        const query = fillQuery(check.query, { namespace: 'shop', workload: 'web', pods: [pod], age });
        return readingOf(check, await queryPrometheus(flags, query, BORN + age), 0).outcome;
      }),
    );
  const afterTwoScrapes = (outcome) => [...Array(3).fill('inconclusive'), ...Array(3).fill(outcome)];
  expect(await readingsOf('sound')).toEqual(afterTwoScrapes('within'));
  expect(await readingsOf('mended-0')).toEqual(afterTwoScrapes('within'));
  expect(await readingsOf('broken-0')).toEqual(afterTwoScrapes('outside'));
});

test.each([
  [-500, 'e[1s]'],
  [90_900, 'e[90s]'],
  [3_600_000, 'e[300s]'],
  [undefined, 'e[300s]'],
])('for pods of the age %p, e[$range] is %s', (age, filled) => {
  const [{ query }] = parseChecks('[{name: a, query: "e[$range]", max: 1}]');
  expect(fillQuery(query, { namespace: 'shop', workload: 'web', pods: [], age })).toBe(filled);
});
