import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Api } from '../kube/api.js';
import { ignore } from '../kube/errors.js';
import { CRDS, NAMESPACES, resource } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { listOf, nameOf } from '../model/kube/object.js';
import { installedPath } from './installation.js';
import { readManifests } from './manifests.js';
import { userRoles, type RoleObject } from './roles.js';

const conditionsSchema = z.object({ conditions: listOf(z.object({ type: z.string(), status: z.string() })) });
const CRD_STATUS = resource(CRDS, z.object({ status: conditionsSchema.prefault({}) }));

/** Installs or upgrades the CRDs and the roles for people, and creates the system namespace. Returns the names of what is now in place. */
export async function setup(api: Api, systemNamespace: string): Promise<string[]> {
  const crds = await readManifests([installedPath('deploy/chart/crds')]);
  for (const crd of crds) await api.apply(CRDS, crd, crd.object);
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: systemNamespace } };
  if (!(await api.get(NAMESPACES, '', systemNamespace))) await api.create(NAMESPACES, '', namespace);
  const roles = await Promise.all(userRoles(systemNamespace).map((role) => installRole(api, role)));
  for (const { name } of crds) await established(api, name);
  return [
    ...crds.map(({ name }) => `customresourcedefinition/${name}`),
    `namespace/${systemNamespace}`,
    ...roles.flat(),
  ];
}

/** Whoever may install CRDs and not roles can still upgrade. */
async function installRole(api: Api, { at, manifest }: RoleObject): Promise<string[]> {
  const installed = await api.apply(at, manifest.metadata, manifest).catch(ignore(403));
  return installed === undefined ? [] : [nameOf({ kind: at.kind, name: manifest.metadata.name })];
}

async function established(api: Api, name: string): Promise<void> {
  for (const deadline = Date.now() + 30 * SECOND; Date.now() < deadline; await sleep(100)) {
    const crd = await api.get(CRD_STATUS, '', name);
    if (crd?.status.conditions.some(({ type, status }) => type === 'Established' && status === 'True')) return;
  }
  throw new PlainError(`The API server has not established ${name}. See why with: kubectl describe crd ${name}`);
}
