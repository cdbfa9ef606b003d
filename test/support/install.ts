import { execFileSync } from 'node:child_process';

/** Installs the programs once, before the suites start side by side. */
export default function install() {
  // Dozens of processes share the cores, and Go's spare threads would only spin.
  process.env.GOMAXPROCS ??= '1';
  const script = `
    import { ltsNodePath, programPath, PROGRAMS } from './dist/deploy/sandbox/programs.js';
    await ltsNodePath();
    for (const name of Object.keys(PROGRAMS)) await programPath(name);`;
  execFileSync(process.execPath, ['--input-type=module', '--eval', script], { stdio: 'inherit' });
}
