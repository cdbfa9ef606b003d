import { CHECKS_ANNOTATION, parseChecks, type Check } from '../checks/check.js';
import { parseDuration, parsePositiveDuration } from '../duration.js';
import { PlainError } from '../errors.js';
import type { Amount } from '../kube/amount.js';
import { AnnotationReader, oneOf, parseBoolean } from '../kube/annotations.js';
import { knownKind } from '../kube/kinds.js';
import { GROUP, type Strings } from '../kube/object.js';
import { readSelection, type Selection } from './selection.js';
import { parseSchedule, type Schedule } from './windows.js';

/** From the one that spares pods most to the one that spares them least. */
export const STRATEGIES = ['surge', 'rollout', 'auto', 'evict'] as const;
export type Strategy = (typeof STRATEGIES)[number];

/** What a workload's annotations ask for. */
export interface Settings {
  ignored: boolean;
  selection: Selection;
  /** In place of the policy's, and of what a reloader sidecar implies. */
  volumeUpdates?: 'Restart' | 'Ignore';
  strategy?: Strategy;
  maxUnavailable?: Amount;
  debounce?: number;
  /** Reloader's pause period: gather changes for this long after the first. */
  gather?: number;
  healthTimeout?: number;
  minReady?: number;
  bake?: number;
  checks: Check[];
  /** In place of the windows of the AutoApplyConfigs. */
  windows?: Schedule;
  /** The workloads that go first, as `statefulset/db`. */
  after: string[];
  /** Mistyped values. While there is one, the workload is held. */
  problems: string[];
  /** Keys in our group that mean nothing, and are probably misspelt. */
  unknown: string[];
}

const OPTING_IN = [
  'strategy',
  'max-unavailable',
  'debounce',
  'health-timeout',
  'min-ready',
  'bake',
  'checks',
  'ignore-sources',
  'extra-sources',
  'volume-updates',
  'windows',
  'after',
];
const KNOWN = [
  ...OPTING_IN,
  'enabled',
  'ignore',
  'config-digest',
  'raised-min-ready-seconds',
  'force',
  'prune',
  'set',
  'rendered',
  'waits-for',
];

/** Annotations are taken from the workload and its pod template, and the workload's win. */
export function readSettings(namespace: string, own: Strings, template: Strings): Settings {
  const annotations = { ...template, ...own };
  const names = Object.keys(annotations).flatMap((key) => (key.startsWith(`${GROUP}/`) ? key.split('/').slice(1) : []));
  const optedIn = names.some((name) => OPTING_IN.includes(name));

  const reader = new AnnotationReader(annotations);
  return {
    ignored: reader.read(`${GROUP}/ignore`, parseBoolean) ?? false,
    selection: readSelection(reader, { namespace, own, template, optedIn }),
    volumeUpdates: reader.read(`${GROUP}/volume-updates`, parseVolumeUpdates),
    strategy: reader.read(`${GROUP}/strategy`, oneOf(...STRATEGIES)),
    maxUnavailable: reader.read(`${GROUP}/max-unavailable`, parseMaxUnavailable),
    debounce: reader.read(`${GROUP}/debounce`, parseDuration),
    gather: reader.read('deployment.reloader.stakater.com/pause-period', parseDuration),
    healthTimeout: reader.read(`${GROUP}/health-timeout`, parsePositiveDuration),
    minReady: reader.read(`${GROUP}/min-ready`, parseDuration),
    bake: reader.read(`${GROUP}/bake`, parseDuration),
    checks: reader.read(CHECKS_ANNOTATION, parseChecks) ?? [],
    windows: reader.read(`${GROUP}/windows`, parseSchedule),
    after: reader.read(`${GROUP}/after`, parseAfter) ?? [],
    problems: reader.problems,
    unknown: names
      .filter((name) => !KNOWN.includes(name) && !name.startsWith('hash-'))
      .map((name) => `${GROUP}/${name}`),
  };
}

export function parseMaxUnavailable(text: string): Amount {
  const [, digits, sign] = /^(\d{1,9})(%?)$/.exec(text) ?? [];
  const amount = Number(digits ?? 0);
  if (amount < 1 || (sign && amount > 100)) {
    throw new PlainError(`${JSON.stringify(text)} is neither a count from 1 up nor a percentage from 1% to 100%`);
  }
  return { amount, percent: Boolean(sign) };
}

/** Spelt as in an AutoApplyConfig, or in lower case like the other annotations. */
function parseVolumeUpdates(text: string): 'Restart' | 'Ignore' {
  return oneOf('Restart', 'Ignore')(text.replace(/^[a-z]/, (letter) => letter.toUpperCase()));
}

/** `statefulset/db`, or several of them with commas between. */
function parseAfter(text: string): string[] {
  return text.split(',').map((item) => {
    const [, spelling = '', name] = /^([^/]+)\/([a-z0-9][-.a-z0-9]*)$/.exec(item.trim()) ?? [];
    const kind = knownKind(spelling) ?? '';
    if (!name || !/^(deployment|statefulset|daemonset|replicaset)$/.test(kind))
      throw new PlainError(`${JSON.stringify(item.trim())} is not a workload such as statefulset/db`);
    return `${kind}/${name}`;
  });
}
