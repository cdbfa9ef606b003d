import { useWorld } from '../../support/hooks.js';

export { member } from '../../support/member.js';

export const world = useWorld({ canary: false, flags: ['--watch-secrets', '--node-refresh', '--manifest-apply'] });

export async function deploy(options = {}) {
  return (await world.space()).deploy('web', { replicas: 2, ...options });
}

/** A workload whose rollout of the value 2 waits for a budget. */
export async function blocked(options = {}) {
  const app = await deploy(options);
  await app.block();
  await app.edit('2');
  await app.reaches('DisruptionBudget');
  return app;
}

/** The arguments of the command that a message offers. */
export const offered = ({ message }) => /rollkeeper ((?:skip|resume) .*?)\.?$/.exec(message)[1].split(' ');
