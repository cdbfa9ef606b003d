import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const MAIN = resolve('dist/main.js');
/** For processes that end before optimising them could pay. */
export const SHORT_LIVED = ['--no-opt', '--single-threaded-gc'];
export { sleep };

/** Runs a program to its end. It gets the environment given and no other. */
export function run([program, ...args], { env = { PATH: process.env.PATH }, input = '', cwd = undefined } = {}) {
  const child = spawn(program, args, { env, cwd });
  const [out, err] = [[], []];
  child.stdout.on('data', (chunk) => out.push(chunk));
  child.stderr.on('data', (chunk) => err.push(chunk));
  child.stdin.on('error', () => {}).end(input);
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code) =>
      resolve({ code, stdout: Buffer.concat(out).toString(), stderr: Buffer.concat(err).toString() }),
    );
  });
}

export const rollkeeper = (args, options) => run([process.execPath, ...SHORT_LIVED, MAIN, ...args], options);

/** Repeats a check until it stops throwing. The limit only keeps a failing test from hanging. */
export async function eventually(check, limit = 120_000) {
  for (let pause = 100, deadline = Date.now() + limit; ; await sleep(pause)) {
    try {
      const result = check();
      // A check that asks a server costs the CPU that the test is waiting for, so it is repeated ever less often.
      if (result instanceof Promise) pause = Math.min(pause * 2.5, 1000);
      return await result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
