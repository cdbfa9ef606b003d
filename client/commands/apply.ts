import { Option, type Command } from 'commander';
import { hasCode } from '../../kube/errors.js';
import { describeObject, type ObjectResult } from '../../model/apply/result.js';
import { parsePositiveDuration } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';
import type { Forecast } from '../../model/inspect/forecast.js';
import { nameOf } from '../../model/kube/object.js';
import type { Manifest } from '../../model/manifest/objects.js';
import { isOver } from '../../model/status/status.js';
import { enumerate } from '../../model/text.js';
import type { ApplyOptions } from '../apply/applier.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../temporal/rollouts.js';
import { examples, filesOption, parsed, withClient, withClientFlags, withRequestFlags, type Flags } from './flags.js';
import { kustomizeOptions, readSet } from './input.js';
import { describeForecast } from './plan.js';
import { print, tell } from './print.js';
import { statusLine, waitFor } from './progress.js';

interface ApplyFlags extends Flags, ApplyOptions {
  filename?: string[];
  kustomize?: string;
  dryRun?: boolean;
}

export function register(program: Command): void {
  const command = withClientFlags(
    withRequestFlags(program.command('apply'))
      .description('Apply a set of manifests as a durable workflow, replacing objects whose immutable fields changed')
      .addOption(filesOption('the manifests'))
      .addOption(new Option('-k, --kustomize <folder>', 'build this kustomization instead').conflicts('filename'))
      .requiredOption('--name <name>', 'names the set, for pruning and for status apply/NAME')
      .option('--force', 'delete and create anew what cannot be changed in place')
      .option('--prune', 'delete what has left the set, once the rest is ready')
      .option('--wait', 'show progress until the objects are ready, and the restarts that they set off are done')
      .option(
        '--timeout <duration>',
        'how long they may take to get ready (default: 5m)',
        parsed(parsePositiveDuration),
      )
      .option(
        '--skip-wait <kind>',
        'count objects of this kind as ready once they are written (repeatable)',
        (kind, earlier?: string[]) => [...(earlier ?? []), kind],
      )
      .option('--service-account <namespace/name>', "apply with this account's rights")
      .option(
        '--immutable-wording <text>',
        'how a webhook says that a field is immutable (repeatable)',
        (text, earlier?: string[]) => [...(earlier ?? []), text],
      )
      .option('--dry-run', 'say what would become of each object and which pods would restart, and change nothing'),
  )
    .addHelpText(
      'after',
      examples(
        'rollkeeper apply -f manifests/ --name shop --force --prune --wait',
        'rollkeeper apply -k overlays/prod --name shop --dry-run',
      ),
    )
    .action(async (given: ApplyFlags) => {
      const flags = { ...given, enforceNamespace: given.namespace !== undefined };
      const manifests = await readSet(flags);
      await withClient(flags, async (rollkeeper) => {
        if (flags.dryRun) return preview(rollkeeper, manifests, flags);
        const objects = await apply(rollkeeper, manifests, flags);
        if (objects.some(({ result }) => result === 'failed')) process.exitCode = 1;
        print(flags, objects, () => objects.map((one) => describeResult(one)).join('\n'));
      });
    });
  for (const option of kustomizeOptions()) command.addOption(option);
}

/** With `-o`, an object's `restarts` are the workloads that it would restart. */
async function preview(rollkeeper: Rollkeeper, manifests: Manifest[], flags: ApplyFlags): Promise<void> {
  const objects = await rollkeeper.previewApply(manifests, flags);
  const hasFailed = objects.some(({ result }) => result === 'failed');
  if (hasFailed) process.exitCode = 1;
  const workloads = hasFailed ? [] : await restartsOf(rollkeeper, manifests, objects);
  const data = objects.map((object) => {
    const restarts = workloads.filter(
      ({ namespace, causes }) =>
        namespace === object.namespace && causes.some(({ source }) => source === nameOf(object)),
    );
    return restarts.length > 0 ? { ...object, restarts } : object;
  });
  const results = objects.map((one) => describeResult(one, true)).join('\n');
  print(flags, data, () => [results, ...workloads.map(describeForecast)].join('\n\n'));
}

/** The forecast is read with the user's own rights, which need not reach as far as the account that applies. */
async function restartsOf(rollkeeper: Rollkeeper, manifests: Manifest[], objects: ObjectResult[]): Promise<Forecast[]> {
  try {
    const { workloads, notes } = await rollkeeper.previewApplyRestarts(manifests, objects);
    notes.forEach((note) => tell(note));
    if (workloads.length === 0) tell('No pod would restart.');
    return workloads;
  } catch (error) {
    if (!(error instanceof PlainError)) throw error;
    tell(`warning: cannot tell which pods would restart: ${error.message}`);
    return [];
  }
}

async function apply(rollkeeper: Rollkeeper, manifests: Manifest[], flags: ApplyFlags): Promise<ObjectResult[]> {
  const started = await rollkeeper.apply(manifests, flags);
  const { id, phase } = await (flags.wait ? waitFor(rollkeeper, started) : untilWritten(rollkeeper, started));
  const objects = await rollkeeper.applied(id);
  if (flags.wait && phase === 'Completed') await followRestarts(rollkeeper, objects, flags);
  return objects;
}

async function followRestarts(rollkeeper: Rollkeeper, objects: ObjectResult[], { timeout }: ApplyFlags): Promise<void> {
  try {
    const { outcome, message, workloads } = await rollkeeper.waitForRestarts(objects, { timeout, onProgress: tell });
    if (outcome !== 'current') fail(message);
    else if (workloads.length > 0) tell(message);
  } catch (error) {
    // These are the user's own rights, which need not reach as far as the account that applies.
    if (!hasCode(error, 403)) throw error;
    fail(
      `The set is applied, but you may not wait for its restarts: ${error.message}. Get that right, or drop --wait.`,
    );
  }
}

/** Unlike a thrown error, this lets the results be printed. */
function fail(message: string): void {
  tell(`error: ${message}`);
  process.exitCode = 1;
}

/** As kubectl does, stays for the writes, but not for anything that may take long. */
export async function untilWritten(rollkeeper: Rollkeeper, started: Rollout): Promise<Rollout> {
  let last = started;
  for await (last of rollkeeper.watch(started.id)) if (last.phase !== 'Pending' && last.reason !== 'Applying') break;
  if (last.phase !== 'Completed') tell(statusLine(last));
  if (!isOver(last.phase)) tell(`It goes on. Follow it with: rollkeeper status ${last.target} --watch`);
  if (last.phase === 'Failed' || last.phase === 'Cancelled' || last.reason === 'Frozen') process.exitCode = 1;
  return last;
}

export function describeResult(object: ObjectResult, dryRun = false): string {
  const { result, fields = [], message } = object;
  const changed = result === 'configured' && fields.length > 0 ? ` ${enumerate(fields)}.` : '';
  const details = changed + (message ? ` ${message}` : '');
  return `${describeObject(object)} ${result}${dryRun ? ' (dry run)' : ''}${details && ':'}${details}`;
}
