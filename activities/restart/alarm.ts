import { setTimeout as sleep } from 'node:timers/promises';
import type { Cache } from '../../kube/cache.js';
import { PODS, WORKLOADS } from '../../kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { selects } from '../../model/labels.js';
import type { Workload } from '../../model/workload.js';

/** Pods become ready in bursts, and one look does for all of a burst. */
const GATHER = 5;

/** Rings when the cache hears of a workload or its pods, and once a second for what only time changes. */
export class Alarm {
  private rung = false;
  private wake?: () => void;
  private readonly subscriptions: (() => void)[];

  constructor(cache: Cache, { namespace, name, selector }: Workload) {
    const ringIf = (concerns: boolean): void => {
      if (!concerns) return;
      this.rung = true;
      this.wake?.();
    };
    this.subscriptions = [
      cache.of(PODS).subscribe((pod) => ringIf(pod.namespace === namespace && selects(selector, pod.labels))),
      ...WORKLOADS.map((kind) =>
        cache.of(kind).subscribe((one) => ringIf(one.name === name && one.namespace === namespace)),
      ),
    ];
  }

  /** `rest` is the least time to let pass, so that looking at a large workload does not take all the CPU. */
  async next(rest: number): Promise<void> {
    if (!this.rung) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, SECOND);
        this.wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    await sleep(Math.max(GATHER, rest));
    this.rung = false;
  }

  close(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
  }
}
