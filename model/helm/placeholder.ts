/**
 * Helm 3 waits only for built-in kinds, and takes no hook from a post-renderer. So a release is given a Deployment
 * whose pod is never scheduled. Helm waits for it until the worker scales it to 0, and each upgrade scales it back.
 */
import { z } from 'zod';
import { fingerprint, objectName } from '../fingerprint.js';
import { WAITS_FOR } from '../kube/annotations.js';
import { GROUP, parsedBy, stringsSchema } from '../kube/object.js';
import { sourceIdSchema } from '../kube/reference.js';
import type { Workload } from '../workload/workload.js';

/** On a workload, a digest of its manifest. Helm 4 writes some workloads after the placeholder. */
export const RENDERED = `${GROUP}/rendered`;

export const AWAITED_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;

const awaitedSchema = z.object({
  workloads: z.array(z.object({ kind: z.enum(AWAITED_KINDS), name: z.string().min(1), rendered: z.string() })),
  sources: z.array(z.object({ source: sourceIdSchema, digest: z.string().optional() })),
});
/** What a release has in the placeholder's namespace. A Secret has no digest, since viewers could test guesses on it. */
export type Awaited = z.output<typeof awaitedSchema>;

const annotationSchema = parsedBy((text): unknown => JSON.parse(text)).pipe(awaitedSchema);

/** Nothing comes back unless this is a placeholder that Helm is waiting for. */
export function awaitedBy({ annotations, desired, deleting }: Workload): Awaited | undefined {
  const text = annotations.own[WAITS_FOR];
  return text === undefined || desired === 0 || deleting ? undefined : annotationSchema.safeParse(text).data;
}

const valuesSchema = z.object({ data: stringsSchema.nullish(), binaryData: stringsSchema.nullish() });

/** Of a ConfigMap's values, the same for its manifest as for the object in the cluster. */
export function digestOfValues(configMap: unknown): string | undefined {
  const { data: values } = valuesSchema.safeParse(configMap);
  return values && fingerprint(Object.entries({ ...values.data, ...values.binaryData }).sort());
}

/** Kubernetes takes this value for no deadline, and so Helm's own timeout is the only one. */
const NO_DEADLINE = 2 ** 31 - 1;

/**
 * A post-renderer is not told the release's name, so the placeholder is named for an object that only this release
 * has. The image is never pulled. It and the rest of the pod are there to get past admission policies.
 */
export function placeholderFor(awaited: Awaited, place: { namespace: string; anchor: string; image: string }): object {
  const labels = { [`${GROUP}/placeholder`]: fingerprint(place.anchor) };
  const amounts = { cpu: '1m', memory: '16Mi' };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: {
      name: objectName(`rollkeeper-wait-${place.anchor.replace('/', '-')}`),
      namespace: place.namespace || undefined,
      labels,
      annotations: { [WAITS_FOR]: JSON.stringify(awaited) },
    },
    spec: {
      replicas: 1,
      progressDeadlineSeconds: NO_DEADLINE,
      revisionHistoryLimit: 0,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          schedulingGates: [{ name: `${GROUP}/placeholder` }],
          automountServiceAccountToken: false,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [
            {
              name: 'placeholder',
              image: place.image,
              command: ['false'],
              resources: { requests: amounts, limits: amounts },
              securityContext: {
                allowPrivilegeEscalation: false,
                readOnlyRootFilesystem: true,
                capabilities: { drop: ['ALL'] },
              },
            },
          ],
        },
      },
    },
  };
}
