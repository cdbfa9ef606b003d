import { getBorderCharacters, table } from 'table';
import { stringify } from 'yaml';
import type { Flags } from './flags.js';

/** Text from the cluster must not be able to move the cursor or change the terminal. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, ' ');
}

/** The result, on stdout: as data when `-o` asks for that, and else for people. */
export function print({ output }: Pick<Flags, 'output'>, data: unknown, forPeople: () => string): void {
  if (output === 'json') process.stdout.write(`${JSON.stringify(data, undefined, 2)}\n`);
  else if (output === 'yaml')
    process.stdout.write(stringify(data, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false }));
  else process.stdout.write(printable(forPeople()).replace(/(?<=.)$/s, '\n'));
}

/** Progress and warnings, on stderr. */
export function tell(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function columns(rows: string[][]): string {
  if (rows.length === 0) return '';
  const style = { border: getBorderCharacters('void'), columnDefault: { paddingLeft: 0, paddingRight: 3 } };
  const lines = table(
    rows.map((row) => row.map(printable)),
    { ...style, drawHorizontalLine: () => false },
  ).split('\n');
  return lines
    .map((line) => line.trimEnd())
    .join('\n')
    .trimEnd();
}
