/** What the chart runs before a bundled server of another version, with that server on PATH: `node THIS FOLDER`. */
import { z } from 'zod';
import { messageOf } from '../../model/errors.js';
import { upgradeDatabase } from './upgrade.js';

try {
  const folder = z.string("expected the folder of Temporal's database").parse(process.argv[2]);
  await upgradeDatabase(folder);
} catch (error) {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
}
