import { maxBy, sumBy } from 'es-toolkit';
import { getBorderCharacters, table } from 'table';
import { stringify } from 'yaml';
import { printable } from '../../model/text.js';
import type { Flags } from './flags.js';
import { writeOutput } from './output.js';

const GAP = 3;
const NARROWEST = 8;

/** The result, on stdout: as data when `-o` asks for that, and else for people. */
export function print({ output }: Pick<Flags, 'output'>, data: unknown, forPeople: () => string): void {
  if (output === 'json') writeOutput(`${JSON.stringify(data, undefined, 2)}\n`);
  else if (output === 'yaml')
    writeOutput(stringify(data, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false }));
  else writeOutput(printable(forPeople()).replace(/(?<=.)$/s, '\n'));
}

/** Progress and warnings, on stderr. */
export function tell(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** On a terminal, or where COLUMNS is set, the widest columns wrap until the table fits. */
export function columns(rows: string[][], room = Number(process.env.COLUMNS) || process.stdout.columns): string {
  if (rows.length === 0) return '';
  const style = {
    border: getBorderCharacters('void'),
    columnDefault: { paddingLeft: 0, paddingRight: GAP },
    columns: fit(rows, room),
  };
  const lines = table(
    rows.map((row) => row.map(printable)),
    { ...style, drawHorizontalLine: () => false },
  ).split('\n');
  return lines
    .map((line) => line.trimEnd())
    .join('\n')
    .trimEnd();
}

/** A column of names is cut within a name only when those of sentences can give no more. */
function fit(rows: string[][], room = Infinity): { width?: number; wrapWord?: boolean }[] {
  const longest = (column: number, separator: RegExp): number =>
    rows.flatMap((row) => row[column]?.split(separator) ?? []).reduce((most, { length }) => Math.max(most, length), 1);
  const sizes = (rows[0] ?? []).map((_, column) => ({ full: longest(column, /\n/), word: longest(column, /\s/) }));
  const shrunk = sizes.map((size) => ({ ...size, width: size.full }));
  for (let excess = sumBy(sizes, ({ full }) => full + GAP) - GAP - room; excess > 0; excess--) {
    const widest =
      maxBy(
        shrunk.filter(({ width, word }) => width > Math.max(word, NARROWEST)),
        ({ width }) => width,
      ) ??
      maxBy(
        shrunk.filter(({ width }) => width > NARROWEST),
        ({ width }) => width,
      );
    if (!widest) break;
    widest.width--;
  }
  return shrunk.map(({ width, full }) => (width < full ? { width, wrapWord: true } : {}));
}
