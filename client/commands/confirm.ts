import { createInterface } from 'node:readline/promises';
import { Option } from 'commander';
import { PlainError } from '../../model/errors.js';
import { tell } from './print.js';

export function yesOption(): Option {
  return new Option('-y, --yes', 'do not ask on a terminal');
}

/** Says what is about to happen, and asks when a person is there to answer. Returns whether it asked. */
export async function confirm(announcement: string, { yes }: { yes?: boolean }): Promise<boolean> {
  tell(announcement);
  if (yes || !process.stdin.isTTY || !process.stderr.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question('Go on? [y/N] ').catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new PlainError('Nothing was done.');
  return true;
}
