import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import Database from 'libsql';
import { extract } from 'tar';
import { connectTemporal } from '../../client/temporal/connection.js';
import { renderChart } from '../../deploy/helm.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { embedTemporal } from '../../worker/dev-server/embed.js';
import { TEMPORAL_VERSION } from '../../worker/dev-server/server.js';
import { objectsIn } from '../support/chart.js';
import { folderOf } from '../support/files.js';
import { run } from '../support/process.js';
import { afterTest } from '../support/servers.js';

const RELEASES = 'test/fixtures/releases';
/** Takes away a table and a column that came with Temporal 1.30. ALTER would trip over the quotes in its schema. */
const TO_OLDER_SCHEMA = `
  DROP TABLE current_chasm_executions;
  PRAGMA writable_schema = ON;
  UPDATE stored.sqlite_schema SET sql = replace(sql, 'TemporalExternalPayloadCount BIGINT', '--');`;
const TO_NEWER_SCHEMA = `CREATE TABLE stored.novelties (name); INSERT INTO novelties VALUES ('kept');`;

/** Attached, since the library keeps a main database open until its statements have been collected. */
function withDatabase(folder, work) {
  const database = new Database(':memory:');
  database.prepare('ATTACH ? AS stored').run(join(folder, 'temporal.db'));
  try {
    return work(database);
  } finally {
    database.exec('DETACH stored');
  }
}
const change = (folder, sql) => withDatabase(folder, (database) => database.exec(sql));
const rows = (folder, sql) => withDatabase(folder, (database) => database.prepare(sql).raw().all());

/** The rows of every table, with those that describe the schema. */
function contentOf(folder) {
  const tables = rows(folder, "SELECT name FROM pragma_table_list WHERE schema = 'stored' AND type = 'table'").flat();
  const selected = (table) => {
    const columns = rows(folder, `SELECT name FROM pragma_table_info('${table}', 'stored')`).flat();
    const wanted = columns.filter((name) => name !== 'rootpage').map((name) => `quote("${name}")`);
    return rows(folder, `SELECT ${wanted.join()} FROM stored.${table}`).map(String).sort();
  };
  return Object.fromEntries(tables.map((table) => [table, selected(table)]));
}

/** The user's data folder, with the database of a release as a killed server left it. */
async function dataOf(release) {
  process.env.XDG_DATA_HOME = folderOf();
  const folder = join(process.env.XDG_DATA_HOME, 'rollkeeper');
  mkdirSync(folder);
  await extract({ file: join(RELEASES, release, 'temporal.tgz'), cwd: folder });
  return folder;
}

async function embeddedClient() {
  const server = await embedTemporal({});
  afterTest(() => server.stop());
  const client = await connectTemporal({ address: server.address, namespace: 'default', tls: false });
  afterTest(() => client.connection.close());
  return client;
}

describe('the embedded server', () => {
  test.each(readdirSync(RELEASES))('serves the workflows of %s from a file with an older schema', async (release) => {
    const folder = await dataOf(release);
    // Those that had ended are past their retention by now.
    const running = rows(
      folder,
      "SELECT run_id, workflow_type_name FROM executions_visibility WHERE status = 1 AND task_queue LIKE 'rollkeeper-%'",
    );
    change(folder, TO_OLDER_SCHEMA);

    const { workflow } = await embeddedClient();
    const query = "TemporalExternalPayloadCount IS NULL AND ExecutionStatus = 'Running'";
    const served = [];
    for await (const { workflowId, runId } of workflow.list({ query })) {
      const { events } = await workflow.getHandle(workflowId, runId).fetchHistory();
      served.push([runId, events[0].workflowExecutionStartedEventAttributes.workflowType.name]);
    }
    expect(running.map(([, type]) => type)).toContain('apply');
    expect(served.sort()).toEqual(running.sort());
  });

  test('leaves a file with a newer schema as it is', async () => {
    const folder = await dataOf('0.2.0');
    change(folder, TO_NEWER_SCHEMA);
    await (await embedTemporal({})).stop();
    expect(rows(folder, 'SELECT name FROM novelties')).toEqual([['kept']]);
  });

  test('does not start on a file that it could only open in part, and changes nothing', async () => {
    const folder = await dataOf('0.2.0');
    change(folder, TO_NEWER_SCHEMA + TO_OLDER_SCHEMA);
    const before = contentOf(folder);
    await expect(embeddedClient()).rejects.toThrow(/has no place for novelties.name/);
    expect(contentOf(folder)).toEqual(before);
  });
});

describe('the bundled server', () => {
  async function bundled(values = {}) {
    const objects = objectsIn(await renderChart({ temporal: { bundled: values } }));
    const of = (kind) => objects.find((one) => one.kind === kind && one.metadata.name === 'rollkeeper-temporal');
    return { pod: of('Deployment').spec.template.spec, claim: of('PersistentVolumeClaim') };
  }

  test("is the version that the releases' databases are tested with", async () => {
    const { pod } = await bundled();
    expect([pod.containers[0].image.split(':')[1], pod.initContainers]).toEqual([TEMPORAL_VERSION, undefined]);
  });

  test('keeps its volume when Helm removes it', async () => {
    expect((await bundled()).claim.metadata.annotations).toEqual({ 'helm.sh/resource-policy': 'keep' });
  });

  test('of another version first moves every row to its schema', async () => {
    const { pod } = await bundled({ image: 'temporalio/temporal:1.9.0' });
    expect(pod.initContainers?.map(({ image }) => image.split(':')[0])).toEqual(['temporalio/temporal', 'rollkeeper']);
    const folder = await dataOf('0.2.0');
    const whole = contentOf(folder);
    change(folder, TO_OLDER_SCHEMA);

    // The containers' commands run here, with a folder for each place in their images.
    const [image, scratch] = [folderOf(), folderOf()];
    symlinkSync(process.execPath, join(image, 'node'));
    symlinkSync(await programPath('temporal'), join(image, 'temporal'));
    const places = { '/usr/local/bin': image, '/tmp': scratch, '/data': folder, '/app': resolve('.') };
    const here = (word) => word.replace(/^\/(usr\/local\/bin|tmp|data|app)/, (place) => places[place]);
    for (const { command, env = [] } of pod.initContainers) {
      const variables = Object.fromEntries(env.map(({ name, value }) => [name, here(value)]));
      const result = await run(command.map(here), { env: { PATH: process.env.PATH, ...variables } });
      expect(result).toMatchObject({ code: 0, stderr: '' });
    }
    expect(contentOf(folder)).toEqual(whole);
    expect(readdirSync(folder).sort()).toEqual(['temporal.db', 'temporal.version']);
  });
});
