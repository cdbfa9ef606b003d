import { equalTo } from '../../model/kube/labels.js';
import { NODE_POOL_LABEL } from '../../model/kube/node.js';
import {
  ATTEMPT_ANNOTATION,
  KARPENTER,
  nodeClaimSchema,
  nodePoolSchema,
  type NodeClaim,
  type NodeOf,
} from '../../model/refresh/nodepool.js';
import type { Api } from '../api.js';
import type { Cache } from '../cache.js';
import { ignore } from '../errors.js';
import { endpoint, NODES, resource } from '../resources.js';

export const NODE_POOLS = resource(endpoint(KARPENTER, 'NodePool', 'nodepools', false), nodePoolSchema);
export const NODE_CLAIMS = resource(endpoint(KARPENTER, 'NodeClaim', 'nodeclaims', false), nodeClaimSchema);

export function readClaims(api: Api, pool: string): Promise<NodeClaim[]> {
  return api.list(NODE_CLAIMS, '', equalTo({ [NODE_POOL_LABEL]: pool }));
}

export function nodesIn(cache: Cache): NodeOf {
  return ({ node }) => (node === undefined ? undefined : cache.of(NODES).get('', node));
}

export async function noteAttempt(api: Api, name: string, attempt: string | null): Promise<void> {
  const metadata = { annotations: { [ATTEMPT_ANNOTATION]: attempt } };
  await api.merge(NODE_POOLS, { namespace: '', name }, { metadata }).catch(ignore(404));
}
