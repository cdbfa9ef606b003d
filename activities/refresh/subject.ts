/** The custom resource that a request is about: its annotations and its Events. */
import type { Api } from '../../kube/api.js';
import { ignore } from '../../kube/errors.js';
import { emitEvent, type Notice } from '../../kube/events.js';
import { endpoint, resource, type Resource } from '../../kube/resources.js';
import type { Named } from '../../model/object.js';
import {
  GIANT_SWARM,
  REFRESHABLE,
  refreshableSchema,
  type Refreshable,
  type RefreshableKind,
} from '../../model/refresh/request.js';
import { phaseOf, type State } from '../../model/status.js';

export function refreshables(kind: RefreshableKind): Resource<Refreshable> {
  return resource(endpoint(GIANT_SWARM, REFRESHABLE[kind].kind, `${kind}s`), refreshableSchema);
}

/** With a resourceVersion, it fails if the object has changed since. */
export async function removeAnnotations(
  api: Api,
  kind: RefreshableKind,
  subject: Named & { resourceVersion?: string },
  keys: string[],
): Promise<void> {
  const annotations = Object.fromEntries(keys.map((key) => [key, null]));
  const metadata = { resourceVersion: subject.resourceVersion, annotations };
  await api.merge(refreshables(kind), subject, { metadata }).catch(ignore(404));
}

/** From the source that Giant Swarm's own operator uses, so that alerts on its Events keep working. */
export function tellSubject(api: Api, kind: RefreshableKind, subject: Refreshable, notice: Notice): Promise<void> {
  const component = `${REFRESHABLE[kind].source}-node-rolling-controller`;
  return emitEvent(api, { ...subject, ...refreshables(kind) }, { ...notice, component });
}

export function noticeOf({ reason, message }: State): Notice {
  switch (phaseOf(reason)) {
    case 'Completed':
      return { type: 'Normal', reason: 'InstancesRefreshed', message };
    case 'Cancelled':
      return { type: 'Warning', reason: 'InstanceRefreshCancelled', message };
    case 'Failed':
      return { type: 'Warning', reason: 'InstanceRefreshFailed', message };
    case 'Rolling':
      return { type: 'Normal', reason: 'InstanceRefreshStarted', message };
    default:
      return { type: 'Normal', reason: 'InstanceRefreshDeferred', message };
  }
}
