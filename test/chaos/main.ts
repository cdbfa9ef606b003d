/** `npm run chaos -- [--seed N] [--faults N] [--round N] [--break PROMISE]`. CONTRIBUTING.md says what it checks. */
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { formatDuration, SECOND } from '../../model/duration.js';
import { parseWholeNumber } from '../../model/refresh/request.js';
import { parsed } from '../../client/commands/flags.js';
import { World } from '../support/world.js';
import { Chaos, WORLD } from './chaos.js';
import { saveEvidence } from './evidence.js';
import { sabotage, SABOTAGE } from './sabotage.js';

const options = new Command('npm run chaos --')
  .option('--seed <text>', 'fixes what is done, in which order', '1')
  .option('--faults <count>', 'go on until this many have struck', parsed(parseWholeNumber), 500)
  .option('--round <count>', 'try this many faults between two calms', parsed(parseWholeNumber), 50)
  .addOption(new Option('--break <promise>', 'break the product on purpose').choices(Object.keys(SABOTAGE)))
  .parse()
  .opts();
// An orderly exit stops what was started.
process.once('SIGINT', () => process.exit(130));

const world = new World();
try {
  await world.start(WORLD);
  if (options.break) world.sandbox.cli = sabotage(join(world.sandbox.folder, 'broken'), [options.break]);
  const chaos = await Chaos.start(world, { seed: options.seed, workloads: 20, editors: 3 });
  const { faults, observer, done } = chaos;
  const began = Date.now();
  while (faults.total < options.faults && observer.violations.length === 0) {
    await chaos.round(chaos.draw(options.round)).catch((error) => observer.report('no error', error.stack));
    const time = formatDuration(Math.round((Date.now() - began) / SECOND) * SECOND);
    console.log(`Round ${done.rounds}: ${faults.total} faults and ${observer.tally.removals} evictions in ${time}`);
  }
  const rollouts =
    observer.violations.length > 0 ? await chaos.space.client.list().catch((error) => [error.message]) : [];
  const violations = await chaos.stop();
  console.log({
    seed: options.seed,
    ...done,
    undos: chaos.undos,
    versioned: chaos.stubborn.tally,
    staged: chaos.tenants.tally,
    signals: chaos.onCall.sent,
    faults: faults.struck,
    ...observer.tally,
    violations,
  });
  if (violations.length > 0) {
    console.log(`The logs, records and workflow histories are in ${await saveEvidence(world, rollouts)}`);
    process.exitCode = 1;
  }
} finally {
  await world.stop();
}
