import type { Reason } from '../model/status/status.js';

/** What activities count. */
export interface Meter {
  ended(kind: 'restart' | 'refresh' | 'apply', reason: Reason, duration: number): void;
  evicted(result: 'evicted' | 'refused' | 'deleted', pods: number): void;
  undid(result: 'restored' | 'refused' | 'inDoubt' | 'overtaken'): void;
}
