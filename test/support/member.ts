import { expect } from 'expect';
import { programPath } from '../../deploy/sandbox/programs.js';
import { eventually, run } from './process.js';
import { object } from './sets.js';

/** Someone with one of Kubernetes' own roles in one namespace, a kubeconfig, and no way to Temporal. */
export async function member(space, role = 'admin') {
  const { world } = space;
  const rbac = 'rbac.authorization.k8s.io';
  await space.apply(
    object('v1', 'ServiceAccount', role),
    object(`${rbac}/v1`, 'RoleBinding', role, {
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', name: role, namespace: space.name }],
    }),
  );
  const path = `/api/v1/namespaces/${space.name}/serviceaccounts/${role}/token`;
  const { status } = await space.api.transport.json({ method: 'POST', path, body: {} });
  const kubeconfig = await world.sandbox.controlPlane.writeKubeconfig(`${space.name}-${role}`, status.token);
  const env = { ...world.sandbox.env, KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: undefined };
  const kubectl = async (...args) => run([await programPath('kubectl'), '-n', space.name, ...args], { env });
  await eventually(async () => expect(await kubectl('get', 'restartrecords')).toMatchObject({ code: 0 }));
  return {
    name: `system:serviceaccount:${space.name}:${role}`,
    kubeconfig,
    kubectl,
    cli: (...args) => world.cli(args.includes('-n') ? args : [...args, '-n', space.name], { env }),
  };
}
