import { AnnotationReader, oneOf, parseBoolean } from './annotations.js';
import { parseDuration, parsePositiveDuration } from './duration.js';
import { PlainError } from './errors.js';
import { knownKind } from './kinds.js';
import { GROUP, type Strings } from './object.js';
import { readSelection, type Selection } from './selection.js';
import { parseSchedule, type Schedule } from './windows.js';

/** What a workload's annotations ask for. */
export interface Settings {
  ignored: boolean;
  selection: Selection;
  strategy: 'auto' | 'evict' | 'rollout';
  maxUnavailable?: { amount: number; percent: boolean };
  debounce?: number;
  /** Reloader's pause period: gather changes for this long after the first. */
  gather?: number;
  healthTimeout?: number;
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
  'ignore-sources',
  'extra-sources',
  'windows',
  'after',
];
const KNOWN = [...OPTING_IN, 'enabled', 'ignore', 'config-digest', 'force', 'prune', 'set'];

/** Each tool's annotations are taken from the workload, or from its pod template when the workload has none. */
export function readSettings(namespace: string, own: Strings, template: Strings): Settings {
  const isReloader = (key: string): boolean => key.includes('reloader.stakater.com/');
  const shadowed = Object.keys(own).some(isReloader);
  const inherited = Object.entries(template).filter(([key]) => !(shadowed && isReloader(key)));
  const annotations = { ...Object.fromEntries(inherited), ...own };
  const names = Object.keys(annotations).flatMap((key) => (key.startsWith(`${GROUP}/`) ? key.split('/').slice(1) : []));
  const optedIn = names.some((name) => OPTING_IN.includes(name));

  const reader = new AnnotationReader(annotations);
  return {
    ignored: reader.read(`${GROUP}/ignore`, parseBoolean) ?? false,
    selection: readSelection(reader, namespace, optedIn),
    strategy: reader.read(`${GROUP}/strategy`, oneOf('auto', 'evict', 'rollout')) ?? 'auto',
    maxUnavailable: reader.read(`${GROUP}/max-unavailable`, parseMaxUnavailable),
    debounce: reader.read(`${GROUP}/debounce`, parseDuration),
    gather: reader.read('deployment.reloader.stakater.com/pause-period', parseDuration),
    healthTimeout: reader.read(`${GROUP}/health-timeout`, parsePositiveDuration),
    windows: reader.read(`${GROUP}/windows`, parseSchedule),
    after: reader.read(`${GROUP}/after`, parseAfter) ?? [],
    problems: reader.problems,
    unknown: names
      .filter((name) => !KNOWN.includes(name) && !name.startsWith('hash-'))
      .map((name) => `${GROUP}/${name}`),
  };
}

function parseMaxUnavailable(text: string): { amount: number; percent: boolean } {
  const [, digits, sign] = /^(\d{1,9})(%?)$/.exec(text) ?? [];
  const amount = Number(digits ?? 0);
  if (amount < 1 || (sign && amount > 100)) {
    throw new PlainError(`${JSON.stringify(text)} is neither a count from 1 up nor a percentage from 1% to 100%`);
  }
  return { amount, percent: Boolean(sign) };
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
