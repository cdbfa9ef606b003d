import { ZodError } from 'zod';
import { describeIssues, PlainError } from '../../model/errors.js';
import type { SourceKind } from '../../model/kube/reference.js';
import { placeOf, type Manifest } from '../../model/manifest/objects.js';
import type { Source } from '../../model/source/source.js';
import { digester } from './readers.js';

export function declaresSource({ apiVersion, kind }: Pick<Manifest, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && ['ConfigMap', 'Secret'].includes(kind);
}

/** A ConfigMap or Secret as its manifest has it, for comparing with what the client's readers give. */
export function declaredSource(manifest: Manifest, namespace: string): Source {
  // Templates often leave `labels:` or `annotations:` empty.
  const metadata = Object.entries(manifest.object.metadata ?? {}).filter(([, value]) => value !== null);
  try {
    const object = { ...manifest.object, metadata: Object.fromEntries(metadata) };
    const source = digester.parse(manifest.kind.toLowerCase() as SourceKind, object);
    return { ...source, namespace: manifest.namespace || namespace };
  } catch (error) {
    if (!(error instanceof ZodError)) throw error;
    throw new PlainError(`${placeOf(manifest)}: ${describeIssues(error).join('; ')}. Quote numbers and booleans.`);
  }
}
