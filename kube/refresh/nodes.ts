import { z } from 'zod';
import type { Node } from '../../model/kube/node.js';
import { metadataSchema } from '../../model/kube/object.js';
import type { Pod } from '../../model/kube/pod.js';
import { DRAIN_ANNOTATION, mustLeave, parseDrainRecord, type DrainRecord } from '../../model/refresh/drain.js';
import { instanceOf } from '../../model/refresh/group.js';
import { byInstance, type Nodes } from '../../model/refresh/joining.js';
import type { Api } from '../api.js';
import type { Cache } from '../cache.js';
import { ignore } from '../errors.js';
import { NODES, PODS, resource } from '../resources.js';

const DRAIN_RECORDS = resource(
  NODES,
  z
    .object({ metadata: metadataSchema })
    .transform(({ metadata }) => parseDrainRecord(metadata.annotations[DRAIN_ANNOTATION])),
);

export function cachedNodes(cache: Cache): Nodes {
  return byInstance(cache.of(NODES).list());
}

export interface DrainTerms {
  since: number;
  timeout: number;
  /** The timeout is a request's, and counts even for a drain that has begun on the worker's. */
  overrides: boolean;
}

/** Cordons a Node and records its drain, unless that has been done. Returns the record and the pods there now. */
export async function beginDrain(
  api: Api,
  node: Node,
  { since, timeout, overrides }: DrainTerms,
): Promise<{ record: DrainRecord; pods: Pod[] }> {
  if (!node.cordoned) await api.merge(NODES, node, { spec: { unschedulable: true } }).catch(ignore(404));
  const { items: pods } = await api.listAll(PODS, '', { fieldSelector: `spec.nodeName=${node.name}` });
  const instance = instanceOf(node);
  const stored = await api.get(DRAIN_RECORDS, '', node.name);
  const begun = stored?.instance === instance ? stored : undefined;
  if (begun && (!overrides || begun.timeout === timeout)) return { record: begun, pods };

  const record = { instance, since, pods: pods.filter(mustLeave).map(({ uid }) => uid), ...begun, timeout };
  const annotations = { [DRAIN_ANNOTATION]: JSON.stringify(record) };
  await api.merge(NODES, node, { metadata: { annotations } }).catch(ignore(404));
  return { record, pods };
}
