import { execFileSync } from 'node:child_process';

/** Installs the programs once, before the suites start side by side. */
export default function install() {
  const script = `
    import { programPath, PROGRAMS } from './dist/deploy/sandbox/programs.js';
    for (const name of Object.keys(PROGRAMS)) await programPath(name);`;
  execFileSync(process.execPath, ['--input-type=module', '--eval', script], { stdio: 'inherit' });
}
