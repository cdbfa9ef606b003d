const KINDS = ['AWSCluster', 'AWSControlPlane', 'AWSMachineDeployment'];
export const GIANT_SWARM = 'infrastructure.giantswarm.io/v1alpha3';

export function crd(group, kind, { version = 'v1', schema = { 'x-kubernetes-preserve-unknown-fields': true } } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [
        { name: version, served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', ...schema } } },
      ],
    },
  };
}

export const GIANT_SWARM_CRDS = KINDS.map((kind) => crd('infrastructure.giantswarm.io', kind, { version: 'v1alpha3' }));

/** A cluster named after its namespace, with the resources `cp`, `a` and `b`, and a group for each pool and master. */
export async function giantSwarmCluster(space, { masters = 3, provider = {}, ...options } = {}) {
  const { name } = space;
  const cluster = { 'giantswarm.io/cluster': name };
  const plane = { ...cluster, 'giantswarm.io/control-plane': 'cp' };
  const pool = (id) => ({ ...cluster, 'giantswarm.io/machine-deployment': id });
  const object = (kind, name, labels, spec = {}) => ({
    apiVersion: GIANT_SWARM,
    kind,
    metadata: { name, labels },
    spec,
  });
  await space.apply(
    object('AWSCluster', name, {}, { provider: { region: 'eu-central-1', ...provider } }),
    object('AWSControlPlane', 'cp', plane),
    object('AWSMachineDeployment', 'a', pool('a')),
    object('AWSMachineDeployment', 'b', pool('b')),
  );
  const { aws } = space.sandbox;
  return {
    pools: ['a', 'b'].map((id) => aws.addGroup(`${name}-${id}`, { tags: pool(id), size: 2, ...options })),
    masters: Array.from({ length: masters }, (_, n) =>
      aws.addGroup(`${name}-master-${n}`, { tags: plane, ...options }),
    ),
    annotate: (kind, name, annotations) => space.patch(GIANT_SWARM, kind, name, { metadata: { annotations } }),
    annotations: async (kind, name) => (await space.get(GIANT_SWARM, kind, name)).metadata.annotations ?? {},
  };
}
