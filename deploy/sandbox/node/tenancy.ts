/** How the suite shares a cluster: all that it makes outside its namespaces is labelled, and is removed by that label. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../../kube/api.js';
import { CRDS, endpoint, metadataOf, NAMESPACES, WEBHOOK_CONFIGURATIONS } from '../../../kube/resources.js';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { PlainError } from '../../../model/errors.js';

const LABEL = 'sandbox.rollkeeper.io/node-suite';
export const OURS = { [LABEL]: 'true' };

const RBAC = 'rbac.authorization.k8s.io/v1';
/** In the order of removal. A volume is not let go while its claim exists. */
const KINDS = [
  WEBHOOK_CONFIGURATIONS,
  NAMESPACES,
  endpoint('v1', 'PersistentVolume', 'persistentvolumes', false),
  endpoint(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', false),
  endpoint(RBAC, 'ClusterRole', 'clusterroles', false),
  CRDS,
].map(metadataOf);

/** The suite would take over an installed Rollkeeper's roles and CRDs, set its policy, and remove them at the end. */
export async function requireVacant(api: Api): Promise<void> {
  for (const kind of KINDS) {
    const objects = await api.list(kind, '');
    const theirs = objects.find(
      ({ name, labels }) => /^rollkeeper([-.]|$)|\.autoapply\.io$/.test(name) && !labels[LABEL],
    );
    if (theirs) {
      throw new PlainError(
        `Rollkeeper is installed in this cluster: it has the ${kind.kind} ${theirs.name}. Name a cluster without it.`,
      );
    }
  }
  // What a killed run left.
  await removeOurs(api);
}

/** Returns once it is all gone. */
export async function removeOurs(api: Api): Promise<void> {
  const deadline = Date.now() + 10 * MINUTE;
  for (const kind of KINDS) {
    const list = async (): Promise<ReturnType<typeof kind.parse>[]> =>
      (await api.listAll(kind, '', { labelSelector: LABEL })).items;
    for (const object of await list()) await api.delete(kind, object, { preconditions: { uid: object.uid } });
    for (let left = await list(); left.length > 0; left = await list()) {
      const names = left.map(({ name }) => name).join(', ');
      if (Date.now() > deadline) throw new PlainError(`The ${kind.plural} ${names} are still being deleted.`);
      await sleep(SECOND);
    }
  }
}
