import { ignore } from '../kube/errors.js';
import { ARGO_ROLLOUTS, RECORDS, WORKLOADS } from '../kube/resources.js';
import { sortedUnique } from '../model/collections.js';
import { UsageError } from '../model/errors.js';
import { knownKind } from '../model/kube/kinds.js';
import { nameOf } from '../model/kube/object.js';
import { isSourceId } from '../model/kube/reference.js';
import type { Manifest } from '../model/manifest/objects.js';
import type { WorkloadRef } from '../model/workload/workload.js';
import { workflowId } from '../workflows/contract.js';
import type { Connections } from './connections.js';
import { sortTags } from './refresh/request.js';
import { hasNamespace, isWorkflowId, splitTarget, workflowTypeOf, type Subject, type Target } from './target.js';

/** Finds what people mean by `KIND/NAME`. It asks the cluster only about a kind that it does not know. */
export class TargetResolver {
  constructor(private readonly to: Connections) {}

  async id(text: string): Promise<string> {
    if (isWorkflowId(text)) return text;
    const target = await this.target(text);
    return workflowId(workflowTypeOf(target), this.to.cluster, target);
  }

  async target(text: string): Promise<Target> {
    const { kind: spelling, name } = splitTarget(text);
    const kind = knownKind(spelling) ?? (await this.workload(text)).kind.toLowerCase();
    const namespace = hasNamespace(kind) ? this.to.namespace : '';
    return { kind, name: kind === 'tag' ? sortTags(name) : name, namespace };
  }

  async workload(text: string, namespace = this.to.namespace): Promise<WorkloadRef> {
    const { kind, name } = splitTarget(text);
    const found =
      WORKLOADS.find((one) => one.kind.toLowerCase() === knownKind(kind)) ??
      (await this.to.api.discovery.resolve(kind));
    if (!found) throw new UsageError(`The cluster has no kind "${kind}". Name a workload, such as deployment/web.`);
    if (!found.namespaced || (found.apiVersion === 'v1' && found.kind !== 'ReplicationController')) {
      throw new UsageError(`A ${found.kind} is not a workload. Name one such as deployment/web.`);
    }
    return { apiVersion: found.apiVersion, kind: found.kind, namespace, name };
  }

  async subject(text: string, namespace = this.to.namespace): Promise<Subject> {
    const source = nameOf(await this.target(text));
    return isSourceId(source) ? { namespace, source } : this.workload(text, namespace);
  }

  /** An object of a custom kind is known for a workload by the records of that kind. All others are passed over. */
  async subjectsAmong(
    objects: readonly Pick<Manifest, 'apiVersion' | 'kind' | 'namespace' | 'name'>[],
  ): Promise<Subject[]> {
    const namespaces = sortedUnique(objects.map(({ namespace }) => namespace || this.to.namespace));
    const records = await Promise.all(namespaces.map((one) => this.to.api.list(RECORDS, one).catch(ignore(403))));
    const kinds = [
      ...WORKLOADS,
      ARGO_ROLLOUTS,
      ...records.flatMap((list = []) => list.map(({ workload }) => workload)),
    ];
    return objects.flatMap(({ apiVersion, kind, name, namespace: own }): Subject | [] => {
      const namespace = own || this.to.namespace;
      const source = nameOf({ kind, name });
      if (apiVersion === 'v1' && isSourceId(source)) return { namespace, source };
      const isWorkload = kinds.some((known) => known.apiVersion === apiVersion && known.kind === kind);
      return isWorkload ? { apiVersion, kind, namespace, name } : [];
    });
  }
}
