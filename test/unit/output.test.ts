import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { configMap } from '../../deploy/sandbox/objects.js';
import { folderOf } from '../support/files.js';
import { MAIN, rollkeeper, run } from '../support/process.js';

const input = JSON.stringify(configMap('web', { v: 'x'.repeat(10_000) }));

test.each([
  ['is full', 'exec "$0" "$1" annotate --auto > /dev/full'],
  ['fills up midway', 'trap "" XFSZ; ulimit -f 2; exec "$0" "$1" annotate --auto > "$2"'],
])('a command fails when the disk for its output %s', async (_, script) => {
  expect(await run(['sh', '-c', script, process.execPath, MAIN, join(folderOf(), 'out')], { input })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('error: Cannot write the output'),
  });
});

test.each([[['hash', '-f', 'no\x1b[2Jfile']], [['no\x1b[2Jcommand']], [['hash', '--no\x1b[2Jflag']]])(
  'an error does not echo the escape character in %j',
  async (args) => {
    const { stderr } = await rollkeeper(args);
    expect([stderr.includes('no [2J'), stderr.includes('\x1b')]).toEqual([true, false]);
  },
);
