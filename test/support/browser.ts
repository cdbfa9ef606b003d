import { chromium } from 'playwright-core';
import { findChromium } from './install.js';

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
