import { beforeAll, expect, test } from '@jest/globals';
import { budget, policy } from '../../deploy/sandbox/objects.js';
import { installChromium, withPage } from '../support/browser.js';
import { useWorld } from '../support/hooks.js';
import { eventually } from '../support/process.js';

beforeAll(installChromium);
const world = useWorld({ canary: false });

const HALTED = `RollkeeperPhase = 'Halted' AND RollkeeperNamespace = 'store' AND RollkeeperKind = 'deployment'`;
const TITLES = [
  'Blocked by the budget web',
  'Batch 1 of 2: evict 2 pods',
  'Waiting for 2 replacements',
  'Halted: new pods keep crashing',
];

/** Opens the tab with the live status, and returns the frame that it is shown in. */
async function details(page) {
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  return page.frameLocator('iframe[src*="done"]');
}

test('in the Temporal UI, one gets from a change to a blocked rollout, reads why, and rushes it', async () => {
  const space = await world.space({}, 'shop');
  const app = await space.deploy('web');
  await space.apply(budget('web', { minAvailable: 4 }));
  await app.edit('2');
  await space.change('web').reaches('DisruptionBudget');
  // Until a new budget has a status, the API server refuses in other words.
  await eventually(async () => expect((await app.status()).message).toContain('needs 4'));

  await withPage(async (first) => {
    const workflows = `${world.sandbox.temporal.ui}/namespaces/default/workflows`;
    await first.goto(`${workflows}/${encodeURIComponent(space.change('web').id)}`);
    const link = (await details(first)).getByRole('link', { name: 'deployment/web' });
    const [page] = await Promise.all([first.context().waitForEvent('page'), link.click({ button: 'middle' })]);
    await first.close();

    expect(await (await details(page)).locator('body').innerText()).toMatch(
      /Blocked \(DisruptionBudget\), 0 of 4 done\s+The disruption budget web needs 4 .* rollkeeper skip budget deployment\/web -n shop/,
    );

    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.locator('dialog[open]');
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await page.getByRole('option', { name: 'yolo' }).click();
    await dialog.getByRole('button', { name: 'Submit' }).click();
    await page.getByTestId('workflow-status').getByText('Completed').first().waitFor();
  });
  await app.runs('2');
  expect([app.batches, (await app.status()).reason]).toEqual([[4], 'Rushed']);
});

test('the Temporal UI finds a halted restart by its phase, and its timeline tells the procedure', async () => {
  const space = await world.space({}, 'store');
  const app = await space.deploy('web', { readyAfter: '3s' });
  await space.apply(budget('web', { minAvailable: 4 }));
  await app.edit('crash');
  await app.reaches('DisruptionBudget');
  await space.delete('policy/v1', 'PodDisruptionBudget', 'web');
  await app.reaches('CrashLoop');
  await eventually(async () => expect((await world.temporal.workflow.count(HALTED)).count).toBe(1));

  await withPage(async (page) => {
    await page.goto(`${world.sandbox.temporal.ui}/namespaces/default/workflows?query=${encodeURIComponent(HALTED)}`);
    await page.getByRole('link', { name: /restart:default:store/ }).click();
    for (const title of TITLES) await page.locator('svg').getByText(title).first().waitFor();
    if (!process.env.SCREENSHOT) return;
    await page.setViewportSize({ width: 1440, height: 1200 });
    await page.getByRole('button', { name: 'Descending' }).click();
    await page.getByRole('button', { name: 'Ascending' }).waitFor();
    await page.screenshot({ path: process.env.SCREENSHOT });
  });
});

test("a staged change's page shows its stages and their workloads, and leads to one that has failed", async () => {
  const stages = ['canary', 'prod'].map((name) => ({ name, namespaceSelector: { matchLabels: { tier: name } } }));
  await world.sandbox.apply('', policy('stages', { stages }));
  const apps = await Promise.all(
    stages.map(async ({ name }) => (await world.space({ labels: { tier: name } }, `tenant-${name}`)).deploy('app')),
  );
  await Promise.all(apps.map((app) => app.edit('crash')));
  const { id } = await eventually(async () => {
    const [change] = await apps[0].space.client.allNamespaces().status('cm/app');
    expect(change.stages.map(({ reason }) => reason)).toEqual(['CrashLoop', 'StageFailed']);
    return change;
  });

  await withPage(async (first) => {
    await first.goto(`${world.sandbox.temporal.ui}/namespaces/default/workflows/${encodeURIComponent(id)}`);
    const frame = await details(first);
    await frame.getByText('Halted (StageFailed)').nth(1).waitFor();
    expect(await frame.locator('body').innerText()).toMatch(
      /Stage canary: 0 of 1 namespace done\s+tenant-canary, deployment\/app: Halted \(CrashLoop\)\s+Stage prod: 0 of 1 namespace done\s+tenant-prod, deployment\/app: Halted \(StageFailed\)/,
    );
    if (process.env.STAGES_SHOT) await first.screenshot({ path: process.env.STAGES_SHOT, fullPage: true });
    for (const name of ['tenant-canary', 'deployment/app']) {
      const link = frame.getByRole('link', { name });
      const [page] = await Promise.all([first.context().waitForEvent('page'), link.click({ button: 'middle' })]);
      expect(await (await details(page)).locator('body').innerText()).toContain('Halted (CrashLoop)');
    }
  });
});
