/** Temporal's development server makes its schema with the file, and never changes it afterwards. */
import { renameSync } from 'node:fs';
import { differenceBy, intersection } from 'es-toolkit';
import Database from 'libsql';
import { z } from 'zod';
import { PlainError } from '../../model/errors.js';
import { enumerate } from '../../model/text.js';

type Side = 'stored' | 'fresh';

const columnSchema = z.object({ owner: z.string(), name: z.string(), isGenerated: z.coerce.boolean() });
type Column = z.output<typeof columnSchema>;

/**
 * Gives `file` the schema of `fresh`, which the new server has made and which is used up. The rows are copied and the
 * copy is then moved into place, so that a crash or a full disk leaves `file` whole.
 */
export function migrate(file: string, fresh: string): void {
  // Attached, since the library keeps a main database open until its statements have been collected.
  const database = new Database(':memory:');
  database.prepare('ATTACH ? AS stored').run(file);
  database.prepare('ATTACH ? AS fresh').run(fresh);
  try {
    // A server runs on a schema that is newer than its own.
    if (missingFrom(database, 'stored').length === 0) return;
    refuseLoss(database);
    // This takes in the write-ahead logs, which would not move with their files. It fails while a server has one open.
    database.exec('PRAGMA stored.journal_mode = DELETE; PRAGMA fresh.journal_mode = DELETE');
    database.transaction(() => copyRows(database))();
  } finally {
    database.exec('DETACH stored; DETACH fresh');
  }
  renameSync(fresh, file);
}

function refuseLoss(database: Database.Database): void {
  const holdsValues = ({ owner, name, isGenerated }: Column): boolean =>
    !isGenerated &&
    database.prepare(`SELECT 1 FROM stored."${owner}" WHERE "${name}" NOTNULL LIMIT 1`).all().length > 0;
  const lost = missingFrom(database, 'fresh').filter(holdsValues).map(fullName);
  if (lost.length > 0) throw new PlainError(`its schema has no place for ${enumerate(lost, 3)}`);
}

/** The tables of the full-text search are filled by the schema's triggers. */
function copyRows(database: Database.Database): void {
  const [stored, fresh] = [columnsOf(database, 'stored'), columnsOf(database, 'fresh')];
  for (const table of new Set(fresh.map(({ owner }) => owner))) {
    const written = (columns: Column[]): string[] =>
      columns.filter(({ owner, isGenerated }) => owner === table && !isGenerated).map(({ name }) => `"${name}"`);
    const shared = intersection(written(stored), written(fresh)).join(', ');
    database.exec(`DELETE FROM fresh."${table}"`);
    if (shared) database.exec(`INSERT INTO fresh."${table}" (${shared}) SELECT ${shared} FROM stored."${table}"`);
  }
}

/** The columns that only the other side has. */
function missingFrom(database: Database.Database, side: Side): Column[] {
  const others = columnsOf(database, side === 'stored' ? 'fresh' : 'stored');
  return differenceBy(others, columnsOf(database, side), fullName);
}

function columnsOf(database: Database.Database, side: Side): Column[] {
  const statement = database.prepare(`
    SELECT t.name AS owner, c.name, c.hidden AS isGenerated
    FROM pragma_table_list t, pragma_table_xinfo(t.name, t.schema) c
    WHERE t.schema = ? AND t.type = 'table' AND t.name NOT LIKE 'sqlite%'`);
  return z.array(columnSchema).parse(statement.all(side));
}

function fullName({ owner, name }: Column): string {
  return `${owner}.${name}`;
}
