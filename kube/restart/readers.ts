import type { SourceKind } from '../../model/kube/reference.js';
import type { Reader } from '../api.js';
import type { Sources } from '../resources.js';

/** Where and at what to look. */
export interface Readers {
  reader: Reader;
  /** Spares the reader the questions of who owns a ReplicaSet, and which budgets there are. */
  cache?: Reader;
  sources: Sources;
  systemNamespace: string;
  /** The kinds that the worker watches, for a reader that looks at more. */
  watched?: SourceKind[];
}
