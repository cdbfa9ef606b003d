import { readFileSync } from 'node:fs';
import { policy } from '../../deploy/sandbox/objects.js';
import { mergePolicy } from '../../model/policy/policy.js';
import { DEFAULT_TIMING } from '../../model/restart/step.js';
import { SYSTEM } from '../support/chart.js';
import { World } from '../support/world.js';

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const digits = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));

/** The median, then the least and the most. */
export function spread(values, unit) {
  return `${digits(median(values))} ${unit} (${digits(Math.min(...values))} to ${digits(Math.max(...values))})`;
}

export const ratio = (a, b) => `${(median(a) / median(b)).toFixed(2)} times`;

export function report(label, text) {
  console.log(`  ${label.padEnd(44)} ${text}`);
}

export async function repeat(runs, measure) {
  const results = [];
  for (let run = 0; run < runs; run++) results.push(await measure(run));
  return results;
}

/** In MiB: `VmRSS` is now, and `VmHWM` the peak. */
export function memoryOf({ pid }, field) {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

/** In seconds, so far. */
export function cpuOf({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

/** The deliberate waits of a worker, which the floor makes too. */
export const WAITS = {
  default: { ...DEFAULT_TIMING, canary: true, cap: mergePolicy([], SYSTEM).maxConcurrent },
  off: { debounce: 0, minReady: 0, cap: 200 },
};

/** A sandbox with no worker yet, where pods take 2 s to get ready. Runs in a row would count as flapping. */
export async function withWorld(use, { nodes = 4, waits = 'off' } = {}) {
  const world = new World();
  const flags = ['--flap-window', '1s', ...(waits === 'off' ? ['--debounce', '0s', '--min-ready', '0s'] : [])];
  try {
    await world.start({ worker: false, hurried: false, nodes, flags });
    if (waits === 'off')
      await world.sandbox.apply('', policy('cap', { maxConcurrentRollouts: WAITS.off.cap, canary: false }));
    world.sandbox.kubelet.readyAfter = 2000;
    return await use(world);
  } finally {
    await world.stop();
  }
}
