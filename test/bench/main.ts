/** `npm run bench -- [CASE...] [OPTION...]`. docs/performance.md has the method. */
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Argument, Command, Option } from 'commander';
import { parsed } from '../../client/commands/flags.js';
import { parseWholeNumber } from '../../model/refresh/request.js';
import { annotator } from './annotator.js';
import { WAITS } from './measure.js';
import { plot } from './plot.js';
import { idle, memory, scale } from './size.js';
import { daemons, large, recovery, shared, small } from './speed.js';
import { stages } from './stages.js';
import { crowd, flood, frozen } from './stress.js';
import { undo } from './undo.js';
import { webhook } from './webhook.js';

const CASES = {
  small: ['One Deployment of 8', small],
  daemons: ['A DaemonSet of 20', daemons],
  shared: ['One ConfigMap shared by 200 Deployments of 4', shared],
  large: ['One Deployment of 1,000', large],
  recovery: ['After kill -9', recovery],
  frozen: ['A frozen leader', frozen],
  crowd: ['2,000 workloads on one source', crowd],
  flood: ['A source that is rewritten five times a second', flood],
  undo: ['A bad edit to a ConfigMap that 100 Deployments of 4 share', undo],
  stages: ['One edit in 500 namespaces, in three stages', stages],
  webhook: ['The webhook, at 100 pods a second', webhook],
  memory: ['Memory', memory],
  scale: ['Ten times the cluster', scale],
  idle: ['Idle', idle],
  annotator: ['The annotator', annotator],
};

const program = new Command('npm run bench --')
  .addArgument(new Argument('[cases...]').choices(Object.keys(CASES)).default(Object.keys(CASES), 'all'))
  .option('--runs <count>', 'how often to measure', parsed(parseWholeNumber), 3)
  .addOption(new Option('--waits <settings...>').choices(Object.keys(WAITS)).default(Object.keys(WAITS), 'both'))
  .option('--peer <commands...>', "other programs to measure, which get the sandbox's KUBECONFIG")
  .option('--annotate <json>', 'the annotations that the peers need on a workload', (text) => JSON.parse(text))
  .option('--plot <file>', 'draw the times as SVG')
  .parse();
const options = program.opts();
// An orderly exit stops what was started.
process.once('SIGINT', () => process.exit(130));

console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
const comparisons = [];
for (const name of program.processedArgs[0]) {
  const [title, measure] = CASES[name];
  console.log(title);
  for (const [waits, times] of Object.entries((await measure(options)) ?? {}))
    comparisons.push([`${title}, ${waits === 'off' ? 'waits off' : 'at the defaults'}`, times]);
}
if (options.plot) writeFileSync(options.plot, plot(comparisons));
