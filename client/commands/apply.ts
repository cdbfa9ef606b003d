import { Option, type Command } from 'commander';
import { describeObject, type ObjectResult } from '../../model/apply/result.js';
import { UsageError } from '../../model/errors.js';
import type { Manifest } from '../../model/manifest/objects.js';
import { parsePositiveDuration } from '../../model/duration.js';
import { isOver } from '../../model/status.js';
import { enumerate } from '../../model/text.js';
import type { ApplyOptions } from '../applier.js';
import { buildKustomization } from '../kustomize.js';
import { readManifests } from '../manifests.js';
import type { Rollkeeper } from '../rollkeeper.js';
import type { Rollout } from '../rollouts.js';
import { examples, filesOption, parsed, withClient, withClientFlags, type Flags } from './flags.js';
import { print, tell } from './print.js';
import { statusLine, waitFor } from './progress.js';

interface ApplyFlags extends Flags, ApplyOptions {
  filename?: string[];
  kustomize?: string;
  dryRun?: boolean;
}

export function register(program: Command): void {
  withClientFlags(
    program
      .command('apply')
      .description('Apply a set of manifests as a durable workflow, replacing objects whose immutable fields changed')
      .addOption(filesOption('the manifests'))
      .addOption(new Option('-k, --kustomize <folder>', 'build this kustomization instead').conflicts('filename'))
      .requiredOption('--name <name>', 'names the set, for pruning and for status apply/NAME')
      .option('--force', 'delete and create anew what cannot be changed in place')
      .option('--prune', 'delete what has left the set, once the rest is ready')
      .option('--wait', 'show progress until the objects are ready')
      .option(
        '--timeout <duration>',
        'how long they may take to get ready (default: 5m)',
        parsed(parsePositiveDuration),
      )
      .option('--service-account <namespace/name>', "apply with this account's rights")
      .option(
        '--immutable-wording <text>',
        'how a webhook says that a field is immutable (repeatable)',
        (text, earlier?: string[]) => [...(earlier ?? []), text],
      )
      .option('--dry-run', 'say what would become of each object, and change none'),
  )
    .addHelpText(
      'after',
      examples(
        'rollkeeper apply -f manifests/ --name shop --force --prune --wait',
        'rollkeeper apply -k overlays/prod --name shop --dry-run',
      ),
    )
    .action(async (flags: ApplyFlags) => {
      const manifests = await read(flags);
      await withClient(flags, async (rollkeeper) => {
        const objects = flags.dryRun
          ? await rollkeeper.previewApply(manifests, flags)
          : await apply(rollkeeper, manifests, flags);
        if (objects.some(({ result }) => result === 'failed')) process.exitCode = 1;
        print(flags, objects, () => objects.map((one) => describe(one, flags.dryRun)).join('\n'));
      });
    });
}

function read({ filename, kustomize }: ApplyFlags): Promise<Manifest[]> {
  if (kustomize !== undefined) return buildKustomization(kustomize);
  if (filename) return readManifests(filename);
  throw new UsageError('Name the manifests with -f or -k.');
}

async function apply(rollkeeper: Rollkeeper, manifests: Manifest[], flags: ApplyFlags): Promise<ObjectResult[]> {
  const started = await rollkeeper.apply(manifests, flags);
  const { id } = await (flags.wait ? waitFor(rollkeeper, started) : untilWritten(rollkeeper, started));
  return rollkeeper.applied(id);
}

/** As kubectl does, stays for the writes, but not for anything that may take long. */
async function untilWritten(rollkeeper: Rollkeeper, started: Rollout): Promise<Rollout> {
  let last = started;
  for await (last of rollkeeper.watch(started.id)) if (last.phase !== 'Pending' && last.reason !== 'Applying') break;
  if (last.phase !== 'Completed') tell(statusLine(last));
  if (!isOver(last.phase)) tell(`It goes on. Follow it with: rollkeeper status ${last.target} --watch`);
  if (last.phase === 'Failed' || last.phase === 'Cancelled') process.exitCode = 1;
  return last;
}

function describe(object: ObjectResult, dryRun = false): string {
  const { result, fields = [], message } = object;
  const changed = result === 'configured' && fields.length > 0 ? ` ${enumerate(fields)}.` : '';
  const details = changed + (message ? ` ${message}` : '');
  return `${describeObject(object)} ${result}${dryRun ? ' (dry run)' : ''}${details && ':'}${details}`;
}
