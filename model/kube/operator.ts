import { groupOf, nameOf, type Owner } from './object.js';

type Identity = Pick<Owner, 'apiVersion' | 'kind' | 'name'>;

/** A CRD's group must have a dot, and those of Kubernetes' own workloads have none. */
function isCustom({ apiVersion }: Identity): boolean {
  return groupOf(apiVersion).includes('.');
}

/** An operator is known by the API group of its kinds. Any other owner stands only for itself. */
function operatorBehind(owner: Identity): string {
  return isCustom(owner) ? groupOf(owner.apiVersion) : nameOf(owner);
}

/** Who writes a source with these owners. Strimzi, for one, marks none of them as the controller. */
export function operatorOfSource(owners: readonly Owner[]): string | undefined {
  const owner = owners.find(({ controller }) => controller) ?? owners[0];
  return owner && operatorBehind(owner);
}

/** Who runs a workload. Tools that only group objects own ordinary workloads too, but do not control them. */
export function operatorsOfWorkload(workload: Identity, owners: readonly Owner[]): string[] {
  return (isCustom(workload) ? [workload, ...owners] : owners.filter(({ controller }) => controller)).map(
    operatorBehind,
  );
}
