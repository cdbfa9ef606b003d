import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll } from '@jest/globals';
import { folderIn } from './folders.js';

const made = [];
afterAll(() => made.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A folder with these files, which goes when the tests of this file have run. */
export function folderOf(files) {
  made.push(folderIn(tmpdir(), files));
  return made.at(-1);
}
