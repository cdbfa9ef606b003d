/**
 * A container that admission injects is in no template, and an injector that fails open leaves it out in silence.
 * So a rollout notes which containers it restarts pods for, and holds their replacements to that.
 */
import { isEqual, uniqWith } from 'es-toolkit';
import { SECOND } from '../../duration.js';
import type { Pod } from '../../kube/pod.js';
import { staleKeys } from '../../source/history.js';
import { hasPendingTemplate } from '../../workload/workload.js';
import { isFollowed, type Classification } from '../classify.js';
import type { Injected } from '../record/checkpoint.js';

type InjectedContainer = Injected['containers'][number];

function hasContainer({ reads }: Pick<Pod, 'reads'>, { name, source }: InjectedContainer): boolean {
  return reads.some((read) => read.source === source && read.containers?.includes(name));
}

export function missingContainers(injected: Injected | undefined, pod: Pod): InjectedContainer[] {
  // Kubernetes rounds its times down to the second.
  if (!injected || pod.createdAt <= injected.since - SECOND) return [];
  return injected.containers.filter((container) =>
    injected.areAlike ? !hasContainer(pod, container) : pod.containers.every(({ name }) => name !== container.name),
  );
}

/** What the rollout remembers once it has taken these pods. Pods of an older template say nothing of the next. */
export function withInjected(
  state: Classification,
  known: Injected | undefined,
  pods: readonly Pod[],
  now: number,
): Injected | undefined {
  const { workload, live, causes } = state;
  if (hasPendingTemplate(workload, live) || workload.partition > 0) return known;
  const readers = pods.flatMap(({ uid, reads }) =>
    reads
      .filter((read) => causes.some(({ history }) => staleKeys(history, uid, [read]).length > 0))
      .flatMap(({ source, containers = [] }) => containers.map((name) => ({ name, source }))),
  );
  const containers = uniqWith(
    [...(known?.containers ?? []), ...readers.filter((one) => !hasContainer(workload, one))],
    isEqual,
  );
  const { template, hasTemplate: areAlike } = workload;
  return containers.length > 0 ? { since: known?.since ?? now, template, areAlike, containers } : undefined;
}

/** What is still expected. Whoever changes the template, or stops following a source, has decided otherwise. */
export function stillInjected(state: Classification, known: Injected | undefined): Injected | undefined {
  if (known?.template !== state.workload.template) return undefined;

  return { ...known, containers: known.containers.filter(({ source }) => isFollowed(state, source)) };
}
