/** Karpenter's kinds, the kubelets of its nodes, and a stand-in for its controller. */
import { IMAGE } from '../../deploy/sandbox/kubelet.js';
import { hasCode, ignore } from '../../kube/errors.js';
import { Informer } from '../../kube/informer.js';
import { NODE_CLAIMS, NODE_POOLS } from '../../kube/refresh/karpenter.js';
import { NODES, PODS } from '../../kube/resources.js';
import { defineKind } from './operator.js';
import { eventually, sleep } from './process.js';

export const POOL = 'karpenter.sh/nodepool';
const TERMINATION = 'karpenter.sh/termination';

export async function defineKarpenterKinds(sandbox) {
  for (const kind of ['NodePool', 'NodeClaim'])
    await defineKind(sandbox, 'karpenter.sh/v1', kind, { scope: 'Cluster' });
}

/** Keeps whole objects. */
export async function watchAll({ api }, at, signal) {
  const parse = (raw) => ({ ...raw, namespace: '', name: raw.metadata.name });
  const informer = new Informer(api, { ...at, parse }, [''], { timeout: 60_000, onError: () => {} });
  await informer.start(signal);
  return informer;
}

/** A Node that Karpenter's kwok provider makes has no kubelet, so the sandbox's takes it on. */
export async function runKarpenterNodes(sandbox, signal) {
  const { api, kubelet } = sandbox;
  (await watchAll(sandbox, NODES, signal)).observe((node, { after }) => {
    const { labels = {} } = node.metadata;
    if (!after || !labels[POOL] || kubelet.nodes.has(node.name)) return;
    kubelet.nodes.set(node.name, labels[IMAGE]);
    const status = { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { osImage: labels[IMAGE] } };
    api.merge(NODES, node, { status }, 'status').catch(() => {});
  });
}

/**
 * Does what the tests rest on, and `test/release/karpenter.test.ts` runs the same tests against the real one. It
 * launches a node for a pod that has no place, marks NodeClaims as drifted, removes the node of one that is deleted,
 * and consolidates a node that is empty. It replaces no drifted node by itself.
 */
export async function standInForKarpenter(sandbox, signal) {
  const { api, kubelet } = sandbox;
  const [pools, claims, nodes] = await Promise.all(
    [NODE_POOLS, NODE_CLAIMS, NODES].map((at) => watchAll(sandbox, at, signal)),
  );
  const isDaemon = ({ metadata }) => metadata.ownerReferences?.[0].kind === 'DaemonSet';
  const podsOn = (name) => kubelet.pods.list().filter(({ node, raw }) => node === name && !isDaemon(raw));
  /** By node, when it last had a pod. */
  const usedAt = new Map();

  async function launch(pool) {
    const name = `${pool.name}-${usedAt.size + 1}`;
    usedAt.set(name, Infinity);
    const labels = { ...pool.spec.template.metadata.labels, [POOL]: pool.name };
    const claim = {
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodeClaim',
      metadata: { name, labels, finalizers: [TERMINATION] },
    };
    await eventually(async () => {
      await api.create(NODE_CLAIMS, '', claim).catch(ignore(409));
      await api.merge(NODE_CLAIMS, { name }, { status: { nodeName: name } }, 'status');
      await kubelet.addNode(name, {
        labels,
        spec: { providerID: `kwok://${name}`, taints: pool.spec.template.spec.taints },
      });
    });
  }

  /** The pods of the tests go one to a node. */
  async function provision(pool) {
    const isWaiting = ({ node, terminating, raw }) =>
      !node &&
      !terminating &&
      !isDaemon(raw) &&
      raw.spec.nodeSelector?.[POOL] === pool.name &&
      raw.status.conditions?.length > 0;
    if (!kubelet.pods.list().some(isWaiting)) return;
    const open = (await api.list(NODES, '')).filter(
      ({ name, labels, cordoned }) =>
        labels[POOL] === pool.name && !cordoned && !claims.get('', name)?.metadata.deletionTimestamp,
    );
    const free = open.filter(({ name }) => podsOn(name).every(({ terminating }) => terminating));
    if (kubelet.pods.list().filter(isWaiting).length > free.length) await launch(pool);
  }

  async function tend(claim) {
    const { name, metadata, status } = claim;
    const node = nodes.get('', name);
    if (metadata.deletionTimestamp) {
      for (const pod of podsOn(name)) await api.delete(PODS, pod, { preconditions: {} });
      if (podsOn(name).length > 0) return;
      await api.delete(NODES, claim, { preconditions: {} });
      return api.merge(NODE_CLAIMS, claim, { metadata: { finalizers: null } });
    }
    const isDrifted =
      pools.get('', metadata.labels[POOL])?.spec.template.metadata.labels[IMAGE] !== metadata.labels[IMAGE];
    const conditions = isDrifted ? [{ type: 'Drifted', status: 'True' }] : [];
    if (conditions.length !== (status?.conditions?.length ?? 0))
      await api.merge(NODE_CLAIMS, claim, { status: { conditions } }, 'status');
    if (podsOn(name).length > 0 || node?.metadata.annotations?.['karpenter.sh/do-not-disrupt'] === 'true')
      usedAt.set(name, Date.now());
    else if (Date.now() > usedAt.get(name) + 15_000) await api.delete(NODE_CLAIMS, claim, { preconditions: {} });
  }

  void (async () => {
    for (; !signal.aborted; await sleep(300)) {
      await Promise.all([...pools.list().map(provision), ...claims.list().map(tend)]).catch((error) => {
        if (!signal.aborted && !error.isTransient && !hasCode(error, 404, 409)) throw error;
      });
    }
  })();
}
