/** The places where a new pod names a ConfigMap. */
import { z } from 'zod';
import type { Pod } from '../kube/pod.js';
import { podSpecSchema, readsOf, type Read, type SourceId } from '../kube/reference.js';
import { excuser, whyProtected, type ObservedSource, type Subject } from '../restart/observation.js';

export interface Reference {
  source: SourceId;
  /** A JSON pointer to the name. */
  path: string;
  reads: Read[];
}

type PodSpec = z.output<typeof podSpecSchema>;

/** Those through which a change restarts the pod. Any other must go on seeing the source itself, or it would see no edit. */
export function followedReferences(subject: Subject, pod: Pod, spec: PodSpec, sources: ObservedSource[]): Reference[] {
  if (whyProtected(subject, pod)) return [];
  const excuses = new Map(sources.map((source) => [source.id, excuser(subject, source)]));
  return referencesOf(spec).filter(({ source, reads }) => {
    const excuse = excuses.get(source);
    return excuse && reads.every((read) => excuse(read) === undefined);
  });
}

function referencesOf(spec: PodSpec): Reference[] {
  const at = (path: string, name: string | null | undefined, reads: Read[]): Reference[] => {
    const source: SourceId = `configmap/${name}`;
    const own = reads.filter((read) => read.source === source);
    return name && own.length > 0 ? [{ source, path: `/spec/${path}/name`, reads: own }] : [];
  };
  const variables = readsOf({ ...spec, volumes: [] });
  const inContainers = (['initContainers', 'containers'] as const).flatMap((list) =>
    spec[list].flatMap(({ env, envFrom }, container) => [
      ...envFrom.flatMap(({ configMapRef }, index) =>
        at(`${list}/${container}/envFrom/${index}/configMapRef`, configMapRef?.name, variables),
      ),
      ...env.flatMap(({ valueFrom }, index) =>
        at(`${list}/${container}/env/${index}/valueFrom/configMapKeyRef`, valueFrom?.configMapKeyRef?.name, variables),
      ),
    ]),
  );
  const inVolumes = spec.volumes.flatMap((volume, index) => {
    const files = readsOf({ ...spec, volumes: [volume] }).filter(({ via }) => via === 'file');
    const projected = (volume.projected?.sources ?? []).flatMap(({ configMap }, part) =>
      at(`volumes/${index}/projected/sources/${part}/configMap`, configMap?.name, files),
    );
    return [...at(`volumes/${index}/configMap`, volume.configMap?.name, files), ...projected];
  });
  return [...inContainers, ...inVolumes];
}
