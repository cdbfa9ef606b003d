/** The custom resource that a request is about: its annotations and its Events. */
import type { Api } from '../api.js';
import { ignore } from '../errors.js';
import { emitEvent, type Notice } from '../events.js';
import { endpoint, resource, type Resource } from '../resources.js';
import type { Named } from '../../model/kube/object.js';
import {
  GIANT_SWARM,
  REFRESHABLE,
  refreshableSchema,
  type Refreshable,
  type RefreshableKind,
} from '../../model/refresh/request.js';
import { phaseOf, type State } from '../../model/status/status.js';

export function refreshables(kind: RefreshableKind): Resource<Refreshable> {
  return resource(endpoint(GIANT_SWARM, REFRESHABLE[kind].kind, `${kind}s`), refreshableSchema);
}

/** With a resourceVersion, it fails if the object has changed since. */
export async function removeAnnotations(
  api: Api,
  kind: RefreshableKind,
  object: Named & { resourceVersion?: string },
  keys: string[],
): Promise<void> {
  const annotations = Object.fromEntries(keys.map((key) => [key, null]));
  const metadata = { resourceVersion: object.resourceVersion, annotations };
  await api.merge(refreshables(kind), object, { metadata }).catch(ignore(404));
}

/** From the source that Giant Swarm's own operator uses, so that alerts on its Events keep working. */
export function emitRefreshEvent(api: Api, kind: RefreshableKind, object: Refreshable, notice: Notice): Promise<void> {
  const component = `${REFRESHABLE[kind].source}-node-rolling-controller`;
  return emitEvent(api, { ...object, ...refreshables(kind) }, { ...notice, component });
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
