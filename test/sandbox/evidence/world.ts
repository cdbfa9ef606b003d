import { useWorld } from '../../support/hooks.js';

/** Secrets are not watched, and rollback is on only where a namespace asks for it. */
export const world = useWorld({ values: { rollback: { enabled: true } } });

export const IMPATIENT = { 'autoapply.io/health-timeout': '3s' };

export const spaceWith = (rollback) => world.space({ annotations: { 'autoapply.io/rollback': rollback } });

export async function deploy(options = {}, space = undefined) {
  return (space ?? (await world.space())).deploy('web', { replicas: 2, ...options });
}

export const reading = (name, key) => ({
  envFrom: [],
  env: [{ name: 'VALUE', valueFrom: { configMapKeyRef: { name, key } } }],
});

export async function metric(name) {
  const text = await (await fetch(`${world.worker.metrics}/metrics`)).text();
  const line = text.split('\n').find((one) => one.startsWith(`rollkeeper_${name} `));
  return Number(line?.split(' ').at(-1));
}
