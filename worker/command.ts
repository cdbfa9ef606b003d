import type { Command, Option } from 'commander';
import type { RefreshFlags } from '../activities/refresh/tools.js';
import { envOption, examples, parsed, withClusterFlags } from '../client/commands/flags.js';
import { parseLabel } from '../client/defaults.js';
import { parseBoolean } from '../model/annotations.js';
import { formatDuration, MINUTE, parseDuration, SECOND, parsePositiveDuration } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { DEFAULT_TIMING, type Timing } from '../model/restart/verdict.js';
import { commaList } from '../model/text.js';

/** `false` when the server is switched off. */
export type BindAddress = { host?: string; port: number } | false;

export interface WorkerFlags extends Timing, RefreshFlags {
  kubeconfig?: string;
  context?: string;
  cluster: string;
  systemNamespace: string;
  namespaces: string[];
  healthProbeBindAddress: BindAddress;
  metricsBindAddress: BindAddress;
  leaderElect: boolean;
  watchSecrets: boolean;
  manifestApply: boolean;
  dryRun: boolean;
  watchTimeout: number;
  logLevel: string;
  temporalUiUrl?: string;
}

export function register(program: Command): void {
  const command = program.command('worker').description('Run the workflows, their activities and the watchers');
  for (const option of [
    duration(
      '--debounce',
      'how long config must stay unchanged before its rollout',
      DEFAULT_TIMING.debounce,
      parseDuration,
    ),
    duration(
      '--health-timeout',
      'how long a rollout may make no progress before it halts',
      DEFAULT_TIMING.healthTimeout,
    ),
    duration('--flap-window', 'the period in which a fifth rollout of a workload is damped', DEFAULT_TIMING.flapWindow),
    toggle('--watch-secrets', 'restart for changes to Secrets too'),
    toggle('--manifest-apply', 'apply the sets that `rollkeeper apply` stages'),
    toggle('--node-refresh', 'refresh EC2 Auto Scaling groups, on request or by annotation'),
    duration('--aws-poll-interval', 'how often AWS is asked about a refresh', 30 * SECOND),
    duration('--refresh-cooldown', 'the least time between two refreshes of a group', 30 * MINUTE, parseDuration),
    envOption(
      '--drain-hook <name>',
      'drain nodes behind this termination lifecycle hook, unless a request names another',
    ),
    duration('--drain-timeout', 'how long a node may take to drain before it is let go', 15 * MINUTE),
    toggle('--dry-run', 'report what would be restarted, and restart nothing'),
    envOption('--namespaces <names>', 'watch only these namespaces, separated by commas')
      .argParser(parsed((text) => commaList(text).map(parseLabel)))
      .default([], 'all'),
    envOption(
      '--temporal-ui-url <url>',
      'where people reach the Temporal UI, for the links in notifications',
    ).argParser(parsed((text) => new URL(text).href)),
    toggle('--leader-elect', 'let only the replica that holds the Lease record changes and start rollouts'),
    duration(
      '--watch-timeout',
      'how often watches are renewed, which bounds how long a dead one goes unnoticed',
      30 * SECOND,
    ),
    address('--health-probe-bind-address', 'serves /healthz and /readyz', 8081),
    address('--metrics-bind-address', 'serves /metrics', 8080),
    envOption('--log-level <level>', 'the least level to log')
      .choices(['debug', 'info', 'warn', 'error'])
      .default('info'),
  ]) {
    command.addOption(option);
  }
  withClusterFlags(command)
    .addHelpText('after', '\nWith no TEMPORAL_ADDRESS, it starts an embedded Temporal with its UI, on loopback.')
    .addHelpText(
      'after',
      examples(
        'rollkeeper setup && rollkeeper worker',
        'TEMPORAL_ADDRESS=temporal:7233 rollkeeper worker --leader-elect',
      ),
    )
    .action(async (flags: WorkerFlags) => {
      const { runWorker } = await import('./run.js');
      await runWorker(flags);
    });
}

function duration(flag: string, description: string, fallback: number, parse = parsePositiveDuration): Option {
  return envOption(`${flag} <duration>`, description)
    .argParser(parsed(parse))
    .default(fallback, formatDuration(fallback));
}

/** Takes a value, so that `ROLLKEEPER_X=false` and `--x=false` mean off. */
function toggle(flag: string, description: string): Option {
  return envOption(`${flag} [bool]`, description)
    .preset('true')
    .argParser(parsed((text) => text !== '' && parseBoolean(text)))
    .default(false, 'off');
}

function address(flag: string, description: string, port: number): Option {
  return envOption(`${flag} <address>`, `${description}; 0 switches it off`)
    .argParser(parsed(parseAddress))
    .default({ port }, `:${port}`);
}

function parseAddress(text: string): BindAddress {
  if (text === '0') return false;
  const [, host, port] = /^\[?([^\]]*)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) throw new PlainError('Write it as HOST:PORT or :PORT.');
  return { host: host === '' ? undefined : host, port: Number(port) };
}
