/** For the suites that need other people's programs on PATH. */
import { networkInterfaces } from 'node:os';
import { describe } from '@jest/globals';
import which from 'which';

export function notOnPath(...programs) {
  const missing = programs.filter((name) => !which.sync(name, { nothrow: true }));
  return missing.length > 0 ? `PATH has no ${missing.join(' and no ')}` : undefined;
}

/** For a program that cannot be kept to loopback. `script` runs its suite in a network of its own. */
export function notIsolated(script) {
  const isExposed = Object.keys(networkInterfaces()).some((name) => name !== 'lo');
  return isExposed ? `its metrics listen on every interface, so run \`npm run ${script}\`` : undefined;
}

/** Jest does not say why it skips. */
export function describeUnless(obstacle, name, tests) {
  if (obstacle) process.stderr.write(`Not tested against ${name}: ${obstacle}.\n`);
  (obstacle ? describe.skip : describe)(name, tests);
}
