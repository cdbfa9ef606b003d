/** `npm run bench -- [CASE...] [--runs N] [--plot FILE]`. docs/performance.md has the method. */
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { annotator } from './annotator.js';
import { plot } from './plot.js';
import { idle, memory, scale } from './size.js';
import { daemons, large, recovery, shared, small } from './speed.js';

const CASES = {
  small: ['One Deployment of 8', small],
  daemons: ['A DaemonSet of 20', daemons],
  shared: ['One ConfigMap shared by 200 Deployments of 4', shared],
  large: ['One Deployment of 1,000', large],
  recovery: ['After kill -9', recovery],
  memory: ['Memory', memory],
  scale: ['Ten times the cluster', scale],
  idle: ['Idle', idle],
  annotator: ['The annotator', annotator],
};

const options = { runs: { type: 'string', default: '3' }, plot: { type: 'string' } } as const;
const { values, positionals } = parseArgs({ options, allowPositionals: true });
if (positionals.some((name) => !(name in CASES)) || !(Number(values.runs) >= 1)) {
  console.error(`Usage: npm run bench -- [${Object.keys(CASES).join('|')}]... [--runs N] [--plot FILE]`);
  process.exit(2);
}
// An orderly exit stops what was started.
process.once('SIGINT', () => process.exit(130));

console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
const comparisons = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(CASES)) {
  const [title, measure] = CASES[name];
  console.log(title);
  const times = await measure(Number(values.runs));
  if (times) comparisons.push([title, times]);
}
if (values.plot) writeFileSync(values.plot, plot(comparisons));
