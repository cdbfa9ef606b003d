import { execFileSync, execSync } from 'node:child_process';
import which from 'which';

/** Nothing comes back when Playwright is to use its own download. */
export function findChromium() {
  return ['chromium', 'chromium-browser', 'google-chrome']
    .map((name) => which.sync(name, { nothrow: true }))
    .find(Boolean);
}

/** Installs the programs once, before the suites start side by side. */
export default function install() {
  // Dozens of processes share the cores, and Go's spare threads would only spin.
  process.env.GOMAXPROCS ??= '1';
  const script = `
    import { ltsNodePath, programPath, PROGRAMS } from './dist/deploy/sandbox/programs.js';
    await ltsNodePath();
    for (const name of Object.keys(PROGRAMS)) await programPath(name);`;
  execFileSync(process.execPath, ['--input-type=module', '--eval', script], { stdio: 'inherit' });
  if (findChromium()) return;
  // Only a throwaway machine runs tests as root. Anywhere else, the browser goes into the user's cache.
  const command =
    process.getuid?.() === 0 && which.sync('apt-get', { nothrow: true })
      ? 'apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core'
      : 'npx playwright-core install chromium';
  execSync(command, { stdio: ['ignore', 'ignore', 'inherit'] });
}
