/** Whether a source's changes are tried on a canary. Its own annotation wins, then its namespace's, then the policy. */
import { parseDuration } from '../duration.js';
import { AnnotationReader, parseBoolean } from '../kube/annotations.js';
import { GROUP, type Strings } from '../kube/object.js';
import { allowed } from './enforce.js';
import type { Policy } from './policy.js';

export interface CanarySettings {
  enabled: boolean;
  soak: number;
}

interface Scope {
  policy: Policy;
  namespaceAnnotations: Strings;
  sources: readonly { id: string; source: { annotations: Strings } | 'unreadable' | undefined }[];
}

/** For a source or a namespace. A mistyped value switches the canary on, as that is the reading that risks least. */
export function readCanary(annotations: Strings = {}): Partial<CanarySettings> & { problems: string[] } {
  const reader = new AnnotationReader(annotations);
  const enabled = reader.read(`${GROUP}/canary`, parseBoolean);
  const soak = reader.read(`${GROUP}/canary-soak`, parseDuration);
  return { enabled: reader.problems.length > 0 || enabled, soak, problems: reader.problems };
}

export function canaryFor({ policy, namespaceAnnotations, sources }: Scope, id: string): CanarySettings {
  const { source } = sources.find((one) => one.id === id) ?? {};
  const read = (annotations?: Strings): Partial<CanarySettings> => {
    const { enabled, soak } = readCanary(annotations);
    return { enabled: allowed(policy, 'canary', enabled), soak: allowed(policy, 'canarySoak', soak) };
  };
  const [own, inherited] = [
    read(source === 'unreadable' ? undefined : source?.annotations),
    read(namespaceAnnotations),
  ];
  return {
    enabled: own.enabled ?? inherited.enabled ?? policy.canary,
    soak: own.soak ?? inherited.soak ?? policy.canarySoak,
  };
}
