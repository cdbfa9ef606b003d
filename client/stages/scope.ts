import type { SourceId } from '../../model/kube/reference.js';
import type { History } from '../../model/source/history.js';

/** The sources of one name in several namespaces. */
export interface Scope {
  source: SourceId;
  /** All that have the source, or had. One that no worker has recorded has no history. */
  namespaces: string[];
  histories: History[];
  /** No selector has narrowed them. */
  isWhole: boolean;
}
