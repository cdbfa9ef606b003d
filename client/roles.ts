/** The roles for people, as `setup` installs them. The chart has the same under names of its own, which Helm must own. */
import { endpoint, type Endpoint } from '../kube/resources.js';
import { WORKER_INFO } from '../kube/worker-info.js';
import { GROUP } from '../model/kube/object.js';

const RBAC = 'rbac.authorization.k8s.io';
const READ = ['get', 'list', 'watch'];

export interface RoleObject {
  at: Endpoint;
  manifest: { metadata: { name: string; namespace: string } };
}

export function userRoles(systemNamespace: string): RoleObject[] {
  const info = { name: 'rollkeeper:info', namespace: systemNamespace };
  return [
    aggregated(['view', 'edit', 'admin'], [{ apiGroups: [GROUP], resources: ['restartrecords'], verbs: READ }]),
    aggregated(
      ['edit', 'admin'],
      [
        { apiGroups: [GROUP], resources: ['restartrecords'], verbs: ['create', 'update', 'patch'] },
        // Not for viewers: whoever can make a Secret anywhere could test guesses against these digests.
        { apiGroups: [GROUP], resources: ['confighistories'], verbs: READ },
        // These have no namespace, so only a ClusterRoleBinding gives this.
        { apiGroups: [GROUP], resources: ['stagedchanges'], verbs: [...READ, 'update'] },
      ],
    ),
    object('Role', info, {
      rules: [{ apiGroups: [''], resources: ['configmaps'], resourceNames: [WORKER_INFO], verbs: ['get'] }],
    }),
    object('RoleBinding', info, {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: info.name },
      // Not `system:authenticated`, which on GKE is anyone with a Google account.
      subjects: [{ apiGroup: RBAC, kind: 'Group', name: 'system:serviceaccounts' }],
    }),
  ];
}

function aggregated(into: [string, ...string[]], rules: object[]): RoleObject {
  const labels = Object.fromEntries(into.map((role) => [`${RBAC}/aggregate-to-${role}`, 'true']));
  return object('ClusterRole', { name: `rollkeeper:${into[0]}`, namespace: '', labels }, { rules });
}

function object(
  kind: string,
  metadata: RoleObject['manifest']['metadata'] & { labels?: object },
  rest: object,
): RoleObject {
  const at = endpoint(`${RBAC}/v1`, kind, `${kind.toLowerCase()}s`, metadata.namespace !== '');
  const manifest = { apiVersion: at.apiVersion, kind, metadata, ...rest };
  return { at, manifest };
}
