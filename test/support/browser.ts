import { execSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import which from 'which';

/** Nothing comes back when Playwright is to use its own download. */
function findChromium() {
  return ['chromium', 'chromium-browser', 'google-chrome']
    .map((name) => which.sync(name, { nothrow: true }))
    .find(Boolean);
}

export function installChromium() {
  if (findChromium()) return;
  // Only a throwaway machine runs tests as root. Anywhere else, the browser goes into the user's cache.
  const command =
    process.getuid?.() === 0 && which.sync('apt-get', { nothrow: true })
      ? 'apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core'
      : 'npx playwright-core install chromium';
  execSync(command, { stdio: ['ignore', 'ignore', 'inherit'] });
}

/** Runs `use` on a page of a Chromium that can reach loopback only. */
export async function withPage(use) {
  const args = ['--disable-gpu', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  const browser = await chromium.launch({ executablePath: findChromium(), args });
  try {
    const context = await browser.newContext({ viewport: { width: 1440, height: 720 }, reducedMotion: 'reduce' });
    context.setDefaultTimeout(60_000);
    await use(await context.newPage());
  } finally {
    await browser.close();
  }
}
