import pMap from 'p-map';
import type { Api } from '../kube/api.js';
import { hasCode } from '../kube/errors.js';
import { observe } from '../kube/restart/observation.js';
import type { Readers } from '../kube/restart/readers.js';
import { compareText } from '../model/collections.js';
import { parseAnnotated, type AnnotatedWorkload } from '../model/inspect/annotated.js';
import { takeoverOf, type Takeover } from '../model/inspect/takeover.js';
import { workloadKey } from '../model/workload/workload.js';

export interface Migration {
  workloads: Takeover[];
  /** What the list may lack, and why. */
  warnings: string[];
}

/** The kinds that Reloader or Wave restart. */
const KINDS = [
  ['apps/v1', 'Deployment'],
  ['apps/v1', 'StatefulSet'],
  ['apps/v1', 'DaemonSet'],
  ['batch/v1', 'CronJob'],
  ['batch/v1', 'Job'],
  ['argoproj.io/v1alpha1', 'Rollout'],
  ['apps.openshift.io/v1', 'DeploymentConfig'],
] as const;

/** The namespace '' stands for all of them. */
export async function surveyMigration(api: Api, readers: Readers, namespace: string): Promise<Migration> {
  const annotated: AnnotatedWorkload[] = [];
  const warnings: string[] = [];
  for (const [apiVersion, kind] of KINDS) {
    try {
      annotated.push(...(await listAnnotated(api, apiVersion, kind, namespace)));
    } catch (error) {
      if (!hasCode(error, 403) || kind === 'Deployment') throw error;
      warnings.push(`No ${kind} is listed: ${error.message}`);
    }
  }
  annotated.sort((a, b) => compareText(workloadKey(a), workloadKey(b)));
  const judge = async (one: AnnotatedWorkload): Promise<Takeover[]> => {
    if (one.apiVersion === 'batch/v1')
      return [takeoverOf(one, 'it runs to completion, and its next run reads the new config')];
    const observed = await observe(readers, one);
    // One that is being deleted matters only if a finalizer holds it.
    return observed || one.leftovers.length > 0 ? [takeoverOf(one, observed ?? 'it is being deleted')] : [];
  };
  return { workloads: (await pMap(annotated, judge, { concurrency: 8 })).flat(), warnings };
}

async function listAnnotated(
  api: Api,
  apiVersion: string,
  kind: string,
  namespace: string,
): Promise<AnnotatedWorkload[]> {
  const at = await api.discovery.find(apiVersion, kind);
  const parse = (raw: unknown): AnnotatedWorkload | undefined => parseAnnotated(apiVersion, kind, raw);
  return (at ? await api.list({ ...at, parse }, namespace) : []).filter((one) => one !== undefined);
}
