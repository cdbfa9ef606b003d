/** The kinds that need no look-up, with their short names. */
const KINDS: Record<string, string[]> = {
  deployment: ['deploy'],
  statefulset: ['sts'],
  daemonset: ['ds'],
  replicaset: ['rs'],
  configmap: ['cm'],
  secret: [],
  secretproviderclass: ['secretproviderclasses'],
  awscluster: [],
  awscontrolplane: [],
  awsmachinedeployment: [],
  asg: ['autoscalinggroup'],
  tag: [],
  nodegroup: [],
  nodepool: [],
  apply: ['set'],
};

/** Takes short and plural names in any case, as kubectl does, and gives the kind in lower case. */
export function knownKind(spelling: string): string | undefined {
  const word = spelling
    .toLowerCase()
    .replace(/(\.v1)?\.apps$|(\.v1alpha3)?\.infrastructure\.giantswarm\.io$|(\.v1)?\.karpenter\.sh$/, '');
  return Object.entries(KINDS).find(([kind, short]) => [kind, `${kind}s`, ...short].includes(word))?.[0];
}
