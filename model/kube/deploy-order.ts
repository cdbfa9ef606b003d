/** Helm's hooks and Argo CD's waves spread one deploy over minutes. */
import { z } from 'zod';
import { commaList } from '../text.js';
import { listOf, metadataSchema, timeSchema, type Strings } from './object.js';

/** Beyond any wave. */
const HOOK = 2 ** 32;

/** An object with a lower number is written earlier. Most have none, which stands for 0. */
export function deployOrderOf(annotations: Strings): number | undefined {
  const hooks = commaList(annotations['argocd.argoproj.io/hook'] ?? annotations['helm.sh/hook']);
  if (hooks.some((hook) => /^pre-(install|upgrade|rollback)$|^PreSync$/.test(hook))) return -HOOK;
  if (hooks.length > 0 && !hooks.includes('Sync')) return HOOK;
  const wave = Number(annotations['argocd.argoproj.io/sync-wave']);
  return Number.isInteger(wave) ? wave : undefined;
}

/** A Job or a pod that a deploy runs to its end, as for a migration. */
export interface DeployStep {
  namespace: string;
  name: string;
  kind: 'Job' | 'Pod';
  /** That of a CronJob is no part of a deploy. */
  isOwned?: boolean;
  deployOrder?: number;
  createdAt: number;
  isRunning: boolean;
  endedAt?: number;
}

const conditionSchema = z.object({ type: z.string(), status: z.string(), lastTransitionTime: timeSchema.nullish() });

export const jobSchema = z
  .object({ metadata: metadataSchema, status: z.object({ conditions: listOf(conditionSchema) }).prefault({}) })
  .transform(({ metadata, status }): DeployStep => {
    const end = status.conditions.find((one) => ['Complete', 'Failed'].includes(one.type) && one.status === 'True');
    return {
      namespace: metadata.namespace,
      name: metadata.name,
      kind: 'Job',
      isOwned: metadata.ownerReferences.length > 0,
      deployOrder: deployOrderOf(metadata.annotations),
      createdAt: metadata.creationTimestamp ?? 0,
      isRunning: !end && metadata.deletionTimestamp === undefined,
      endedAt: end?.lastTransitionTime ?? undefined,
    };
  });
