import { randomBytes } from 'node:crypto';
import { fingerprint, objectName } from '../model/fingerprint.js';
import type { ObjectRef } from '../model/kube/object.js';
import { formatTime, truncate } from '../model/text.js';
import type { Api } from './api.js';
import { ignore } from './errors.js';
import { EVENTS } from './resources.js';

export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  component?: string;
  /** Events that say the same of the same object under the same id are written once. */
  id?: string;
}

export async function emitEvent(
  api: Api,
  about: ObjectRef,
  { component = 'rollkeeper', id, ...notice }: Notice,
): Promise<void> {
  const { apiVersion, kind, namespace, name, uid } = about;
  const suffix = id === undefined ? randomBytes(8).toString('hex') : fingerprint([id, kind, uid, notice]);
  const now = formatTime(Date.now());
  const event = {
    metadata: { name: objectName(`${name}.${suffix}`) },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    ...notice,
    message: truncate(notice.message, 1024),
    source: { component },
    reportingComponent: component,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  // Kubernetes keeps the events of cluster-scoped objects in `default`.
  await api.create(EVENTS, namespace || 'default', event).catch(ignore(409));
}
