import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { Api } from '../kube/api.js';
import { CRDS, NAMESPACES, resource } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { listOf } from '../model/object.js';
import { readManifests } from './manifests.js';

const conditionsSchema = z.object({ conditions: listOf(z.object({ type: z.string(), status: z.string() })) });
const CRD_STATUS = resource(CRDS, z.object({ status: conditionsSchema.prefault({}) }));

/** Installs or upgrades the CRDs and creates the system namespace. Returns the names of what is now in place. */
export async function setup(api: Api, systemNamespace: string): Promise<string[]> {
  const crds = await readManifests([fileURLToPath(new URL('../../deploy/crds', import.meta.url))]);
  for (const crd of crds) await api.apply(CRDS, crd, crd.object);
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: systemNamespace } };
  if (!(await api.get(NAMESPACES, '', systemNamespace))) await api.create(NAMESPACES, '', namespace);
  for (const { name } of crds) await established(api, name);
  return [...crds.map(({ name }) => `customresourcedefinition/${name}`), `namespace/${systemNamespace}`];
}

async function established(api: Api, name: string): Promise<void> {
  for (const deadline = Date.now() + 30 * SECOND; Date.now() < deadline; await sleep(100)) {
    const crd = await api.get(CRD_STATUS, '', name);
    if (crd?.status.conditions.some(({ type, status }) => type === 'Established' && status === 'True')) return;
  }
  throw new PlainError(`The API server has not established ${name}. See why with: kubectl describe crd ${name}`);
}
