import type { Api } from '../kube/api.js';
import { ignore } from '../kube/errors.js';
import { CONFIGS } from '../kube/resources.js';
import { PlainError } from '../model/errors.js';
import { API_VERSION } from '../model/kube/object.js';
import { describeFreeze, freezeAt } from '../model/policy/freezes.js';
import { formatTime } from '../model/text.js';

/** The AutoApplyConfig that holds the freeze of the CLI, and nothing else, so that no GitOps tool has a claim on it. */
const FREEZE = { namespace: '', name: 'rollkeeper-freeze' };

export interface FreezeOptions {
  /** In milliseconds since 1970. */
  until: number;
  reason: string;
}

/** Replaces the freeze that was set this way before, and describes it if it was still in force. */
export async function freeze(
  api: Api,
  { until, reason }: FreezeOptions,
  by: string | undefined,
): Promise<{ replaced?: string }> {
  if (until <= Date.now()) throw new PlainError(`${formatTime(until)} has passed already.`);
  const freezes = [{ until: formatTime(until), reason: by ? `${reason} (${by})` : reason }];
  const config = { apiVersion: API_VERSION, kind: CONFIGS.kind, metadata: { name: FREEZE.name }, spec: { freezes } };
  // The right to write is enough to freeze.
  const before = await api.get(CONFIGS, FREEZE.namespace, FREEZE.name).catch(ignore(403));
  await api.apply(CONFIGS, FREEZE, config, { strict: true });
  const replaced = freezeAt(before?.spec?.freezes ?? [], Date.now());
  return { replaced: replaced && describeFreeze(replaced) };
}

/** Says whether there was such a freeze, and which others are still in force. */
export async function unfreeze(api: Api): Promise<{ lifted: boolean; remaining: string[] }> {
  const lifted = await api.delete(CONFIGS, FREEZE, { preconditions: {} });
  const remaining = (await api.list(CONFIGS, '')).flatMap(({ name, spec }) => {
    const current = freezeAt(spec?.freezes ?? [], Date.now());
    return current ? `AutoApplyConfig ${name} keeps the cluster frozen ${describeFreeze(current)}.` : [];
  });
  return { lifted, remaining };
}
