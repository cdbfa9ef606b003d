import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { MAIN, run } from '../support/process.js';
import { yamlOf } from '../support/sets.js';
import { ratio, repeat, report, spread } from './measure.js';

function time(runs, args, resources = 0) {
  const pair = (_, n) => [configMap(`app-${n}`, { v: `${n}` }), workload('Deployment', `app-${n}`)];
  const input = yamlOf(Array.from({ length: resources / 2 }, pair).flat());
  return repeat(runs, async () => {
    const start = performance.now();
    const { code, stderr } = await run([process.execPath, ...args], { input });
    if (code !== 0) throw new Error(stderr);
    return performance.now() - start;
  });
}

export async function annotator({ runs }) {
  const annotate = [MAIN, 'annotate', '--auto'];
  const [bare, least] = [await time(runs * 5, ['--eval', '']), await time(runs * 5, annotate, 2)];
  const [some, many] = [await time(runs, annotate, 1000), await time(runs, annotate, 10_000)];
  report('bare node', spread(bare, 'ms'));
  report('2 resources', `${spread(least, 'ms')}, ${ratio(least, bare)} bare node`);
  report('1,000 resources', spread(some, 'ms'));
  report('10,000 resources', `${spread(many, 'ms')}, ${ratio(many, some)} 1,000`);
}
