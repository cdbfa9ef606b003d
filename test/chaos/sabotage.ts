import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { SHORT_LIVED } from '../support/process.js';

/** Each breaks the built product, so that the observer should report the promise that it is named for. */
export const SABOTAGE = {
  'nothing below its floor': ['model/kube/amount.js', 'Math.max(1, podsIn', 'Math.max(replicas, podsIn'],
  'no pod for an untried config': ['model/restart/strategies/surge.js', "strategyOf(state) !== 'evict'", 'false'],
  'no budget passed': [
    'activities/eviction.js',
    /'POST', path: .*, body/,
    "'DELETE', path: pathOf(PODS, namespace, name), body: deleteOptions",
  ],
  'no needless restart': ['model/source/source.js', 'read.keys && !read.keys.includes(key)', 'false'],
  'no stale pod': ['model/source/pinning.js', 'pod.node === undefined', "pod.name.endsWith('-0')"],
  'no double refresh': ['activities/refresh/asg/start.js', 'ours = inDoubt', 'ours = false'],
  'a bad image costs one node': ['activities/refresh/asg/start.js', 'trial: drainHook === undefined', 'trial: true'],
  'no lost object': [
    'activities/apply/replace.js',
    'refusal } = await converge(run, target, manifest)',
    'refusal } = {}',
  ],
  'no bad content but in chosen pods': ['worker/admission/pods.js', 'behind.length === 0', 'true'],
  'no stage out of turn': ['model/restart/gates/stages.js', '<= lastReleased(change, policy.stages)', '>= 0'],
  'no early success': ['model/inspect/source-health.js', "healthOf('Progressing'", "healthOf('Healthy'"],
  'no good edit lost': ['activities/rollback/restore-source.js', 'restoration.keys ??', ''],
  'no bad edit stays': ['model/rollback/restore.js', 'changed = keys.filter((key) =>', "$& key !== 'v' &&"],
};

/** Copies the build into a folder with these breakages, and returns the command line that runs it. */
export function sabotage(folder, promises) {
  for (const part of ['dist', 'package.json']) cpSync(part, join(folder, part), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  for (const [file, sound, broken] of promises.map((promise) => SABOTAGE[promise])) {
    const path = join(folder, 'dist', file);
    const text = readFileSync(path, 'utf8');
    if (text.replace(sound, broken) === text) throw new Error(`${file} no longer has: ${sound}`);
    writeFileSync(path, text.replace(sound, broken));
  }
  return [process.execPath, ...SHORT_LIVED, join(folder, 'dist', 'main.js')];
}
