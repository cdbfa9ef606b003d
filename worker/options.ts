import { readFileSync } from 'node:fs';
import type { Option } from 'commander';
import { z } from 'zod';
import type { PrometheusFlags } from '../activities/restart/index.js';
import type { RefreshFlags } from '../activities/refresh/index.js';
import { envOption, parsed } from '../client/commands/flags.js';
import { parseLabel } from '../client/defaults.js';
import { parseBoolean } from '../model/kube/annotations.js';
import {
  formatDuration,
  HOUR,
  MINUTE,
  parseDuration,
  parseLongDuration,
  SECOND,
  parsePositiveDuration,
} from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { parseTags } from '../model/refresh/request.js';
import { DEFAULT_TIMING, type Timing } from '../model/restart/step.js';
import { commaList } from '../model/text.js';

/** `false` when the server is switched off. */
export type BindAddress = { host?: string; port: number } | false;

export interface WorkerFlags extends Timing, RefreshFlags, PrometheusFlags {
  kubeconfig?: string;
  context?: string;
  cluster: string;
  takeOverFrom?: string;
  systemNamespace: string;
  namespaces: string[];
  healthProbeBindAddress: BindAddress;
  metricsBindAddress: BindAddress;
  leaderElect: boolean;
  watchSecrets: boolean;
  snapshotSecrets: boolean;
  watchCsiSecrets: boolean;
  versionedConfig: boolean;
  webhookBindAddress: BindAddress;
  webhookUrl?: string;
  reportHealth: boolean;
  manifestApply: boolean;
  dryRun: boolean;
  watchTimeout: number;
  logLevel: string;
  temporalUiUrl?: string;
  temporalRetention?: number;
  /** In bytes. */
  temporalStorage?: number;
}

const BASIC_AUTH: (keyof WorkerFlags)[] = ['prometheusUsernameFile', 'prometheusPasswordFile'];

/** Those of the worker alone. The flags that find the cluster are the same for every command. */
export function workerOptions(): Option[] {
  return [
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
    duration(
      '--min-ready',
      'how long a first batch, or a pod with no readiness probe, must stay Ready',
      DEFAULT_TIMING.minReady,
      parseDuration,
    ),
    duration('--flap-window', 'the period in which a fifth rollout of a workload is damped', DEFAULT_TIMING.flapWindow),
    envOption('--prometheus-url <url>', 'the Prometheus that checks are read from').argParser(parsed(parseHttpUrl)),
    envOption('--prometheus-tenant <id>', 'the tenant in Mimir or Cortex, which is sent as X-Scope-OrgID'),
    file('--prometheus-token-file', 'holds a bearer token for it').conflicts(BASIC_AUTH),
    file('--prometheus-username-file', 'holds a user for basic auth'),
    file('--prometheus-password-file', "holds that user's password"),
    envOption('--prometheus-sigv4-region <region>', "sign queries for Amazon's Prometheus in this region")
      .argParser(parsed(parseLabel))
      .conflicts(['prometheusTokenFile', ...BASIC_AUTH]),
    file('--prometheus-ca-file', "holds its CA, in place of the system's"),
    toggle(
      '--prometheus-trust-annotations',
      'let a check in an annotation read other namespaces with those credentials',
    ),
    toggle('--watch-secrets', 'restart for changes to Secrets too'),
    toggle('--snapshot-secrets', 'keep snapshots of the watched Secrets too, where rollback is on'),
    toggle('--watch-csi-secrets', 'restart for rotations by the Secrets Store CSI driver'),
    toggle('--versioned-config', 'serve the webhook that gives new pods immutable copies of their ConfigMaps'),
    envOption('--webhook-bind-address <address>', 'serves that webhook')
      .argParser(parsed(parseAddress))
      .default({ port: 9443 }, ':9443'),
    envOption(
      '--webhook-url <url>',
      "where the API server reaches it, for a worker outside the cluster (default: the chart's Service)",
    ).argParser(parsed(parseWebhookUrl)),
    toggle('--report-health', 'write on each ConfigMap in use whether it runs, for Argo CD and Flux'),
    toggle('--manifest-apply', 'apply the sets that `rollkeeper apply` stages'),
    toggle('--node-refresh', 'refresh Auto Scaling groups, EKS node groups and Karpenter NodePools'),
    duration('--aws-poll-interval', 'how often AWS is asked about a refresh', 30 * SECOND),
    duration('--refresh-cooldown', 'the least time between two refreshes of a group', 30 * MINUTE, parseDuration),
    envOption('--drain-hook <name>', 'drain nodes behind this termination lifecycle hook, in the groups that have it'),
    duration('--drain-timeout', 'how long a node may take to drain before it is let go', 15 * MINUTE),
    envOption(
      '--drain-tag <key=value>',
      'drain behind --drain-hook at any time, scale-ins too, in the groups with these tags, separated by commas',
    ).argParser(parsed(parseTags)),
    duration('--join-timeout', 'how long a new instance may take to become a Ready Node', 10 * MINUTE),
    toggle('--dry-run', 'report what would be restarted, and restart nothing'),
    envOption('--namespaces <names>', 'watch only these namespaces, separated by commas')
      .argParser(parsed((text) => commaList(text).map(parseLabel)))
      .default([], 'all'),
    envOption(
      '--temporal-ui-url <url>',
      'where people reach the Temporal UI, for the links in notifications',
    ).argParser(parsed((text) => new URL(text).href)),
    envOption(
      '--temporal-retention <duration>',
      'how long Temporal keeps ended workflows (default: 30d when it is embedded, and else as it is)',
    ).argParser(parsed(parseRetention)),
    envOption(
      '--temporal-storage <size>',
      "the size of Temporal's volume, such as 2Gi; the oldest ended workflows are deleted before it fills",
    ).argParser(parsed(parseSize)),
    envOption(
      '--take-over-from <uid>',
      'take the name in --cluster over from the cluster that this one replaces',
    ).argParser(parsed(parseUid)),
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
  ];
}

/** A dry run changes no pod, so it neither serves the webhook nor registers it. */
export function servesWebhook({ versionedConfig, dryRun }: WorkerFlags): boolean {
  return versionedConfig && !dryRun;
}

/** A dry run rolls nothing out, so its verdicts would stay Progressing. */
export function reportsHealth({ reportHealth, dryRun }: WorkerFlags): boolean {
  return reportHealth && !dryRun;
}

/** Of the MutatingWebhookConfiguration. Each installation in a cluster has its own. */
export function registrationName({ systemNamespace }: Pick<WorkerFlags, 'systemNamespace'>): string {
  return `rollkeeper.${systemNamespace}`;
}

function duration(flag: string, description: string, fallback: number, parse = parsePositiveDuration): Option {
  return envOption(`${flag} <duration>`, description)
    .argParser(parsed(parse))
    .default(fallback, formatDuration(fallback));
}

function file(flag: string, description: string): Option {
  return envOption(`${flag} <file>`, description).argParser(parsed(readable));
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

function parseRetention(text: string): number {
  const retention = parseLongDuration(text);
  if (retention < HOUR) throw new PlainError('Temporal keeps workflows for at least 1h.');
  return retention;
}

/** As a claim's size is written. A bare number is refused, since `2` would leave room for nothing. */
function parseSize(text: string): number {
  const [, amount, unit = '', isBinary] = /^(\d+(?:\.\d+)?)([MGT])(i?)$/.exec(text) ?? [];
  if (!Number(amount)) throw new PlainError('Write it as 500Mi, 2Gi or 10G.');
  return Number(amount) * (isBinary ? 1024 : 1000) ** ('MGT'.indexOf(unit) + 2);
}

function parseHttpUrl(text: string): string {
  if (z.url({ protocol: /^https?$/ }).safeParse(text).success) return text;
  throw new PlainError('Write it as http://HOST:PORT or https://HOST:PORT, with a path if it is served under one.');
}

/** The API server takes no other. */
function parseWebhookUrl(text: string): string {
  if (z.url({ protocol: /^https$/ }).safeParse(text).success && /^https:\/\/[^@?#\s]+$/.test(text)) return text;
  throw new PlainError('Write it as https://HOST:PORT, with or without a path, and with no user, query or fragment.');
}

function readable(path: string): string {
  readFileSync(path);
  return path;
}

function parseUid(text: string): string {
  if (z.guid().safeParse(text).success) return text.toLowerCase();
  throw new PlainError("Give the UID of the old cluster's kube-system, which a worker names when it is refused.");
}
