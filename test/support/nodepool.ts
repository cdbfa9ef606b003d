import { expect } from 'expect';
import { IMAGE } from '../../deploy/sandbox/kubelet.js';
import { oneToANode } from '../../deploy/sandbox/objects.js';
import { POOL } from './karpenter.js';
import { eventually } from './process.js';

const LEFT_TO_US = [{ nodes: '100%' }, { nodes: '0', reasons: ['Drifted'] }];

/** A NodePool with a node for each of the two pods of `web`. */
export class Pool {
  static async start(world, name, { annotations, app, ...options } = {}) {
    const space = options.space ?? (await world.space());
    const pool = Object.assign(new Pool(), {
      space,
      name,
      annotations,
      rollout: space.rollout(`refresh:default::nodepool:${name}`),
    });
    await eventually(() => pool.apply('ami-old'));
    const pod = { nodeSelector: { [POOL]: name }, tolerations: [{ key: 'pool', value: name }], ...oneToANode('web') };
    pool.web = await eventually(() => space.deploy('web', { replicas: 2, pod, ...app }));
    pool.old = pool.web.pods.map(({ node }) => node).sort();
    return pool;
  }

  apply(image, budgets = LEFT_TO_US) {
    const { name, annotations } = this;
    const spec = {
      nodeClassRef: { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' },
      requirements: [{ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }],
      taints: [{ key: 'pool', value: name, effect: 'NoSchedule' }],
      expireAfter: 'Never',
    };
    return this.space.apply({
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodePool',
      metadata: { name, annotations },
      spec: {
        template: { metadata: { labels: { [IMAGE]: image } }, spec },
        disruption: { budgets, consolidationPolicy: 'WhenEmpty', consolidateAfter: '0s' },
      },
    });
  }

  async list(apiVersion, kind) {
    return (await this.space.get(apiVersion, kind)).items.filter(({ metadata }) => metadata.labels[POOL] === this.name);
  }

  /** Waits until Karpenter has marked every node of another image. */
  async drift(image) {
    await eventually(() => this.apply(image));
    await eventually(async () => {
      for (const { metadata, status } of await this.list('karpenter.sh/v1', 'NodeClaim'))
        expect(status.conditions?.some(({ type }) => type === 'Drifted') ?? false).toBe(
          metadata.labels[IMAGE] !== image,
        );
    });
  }

  /** Each as its image, and whatever a refresh has set on it. */
  async nodes() {
    const nodes = (await this.list('v1', 'Node')).map(({ metadata: { labels, annotations }, spec }) => {
      const marks = Object.keys({ ...labels, ...annotations }).filter((key) => /autoapply|disrupt|balancers/.test(key));
      return [labels[IMAGE], spec.unschedulable && 'cordoned', ...marks.sort()].filter(Boolean).join(' ');
    });
    return nodes.sort();
  }

  refresh(options) {
    return this.space.client.refreshNodes(`nodepool/${this.name}`, options);
  }

  servesOnOldNodes() {
    return eventually(() => expect(this.web.serving.map(({ node }) => node).sort()).toEqual(this.old));
  }
}
