import { DEPLOYMENTS } from '../../../kube/resources.js';
import { scaleToZero } from '../../../kube/restart/workload-writes.js';
import { SECOND } from '../../../model/duration.js';
import { awaitedBy } from '../../../model/helm/placeholder.js';
import { report, workQueue, type ControllerContext } from '../context.js';
import { judgeRelease } from './release.js';

const POLL = { shortest: SECOND, longest: 30 * SECOND };

interface ReleaseWait {
  since: number;
  /** What the last look found. */
  message?: string;
  /** The last that two looks in a row found. A rollback writes its sources first, which one look may see. */
  lasting?: string;
}

/** Ends Helm's wait for a release once its config is running and healthy, by scaling its placeholder to 0. */
export function passReleases(context: ControllerContext): void {
  const { api, cache, live } = context;
  const deployments = cache.of(DEPLOYMENTS);
  const waits = new Map<string, ReleaseWait>();

  const queue = workQueue(context, 'helm', 4, async (key) => {
    const [namespace = '', name = ''] = key.split('/');
    const placeholder = deployments.get(namespace, name);
    const [awaited, wait] = [placeholder && awaitedBy(placeholder), waits.get(key)];
    if (!placeholder || !awaited || !wait) return;
    // Waiting is done on the cache, and success is on the API server's own word.
    const cached = await judgeRelease(context, cache, placeholder, awaited);
    const { outcome, message } =
      cached.outcome === 'current' ? await judgeRelease(context, live, placeholder, awaited) : cached;
    if (outcome === 'current') {
      wait.message = wait.lasting = undefined;
      await scaleToZero(api, placeholder);
      return report(context, placeholder, { type: 'Normal', reason: 'ReleasePassed', message });
    }
    // Events of one id are written once, so a failure that lasts is told of once for each of its messages.
    if (outcome === 'failed' && message !== wait.message)
      report(context, placeholder, { type: 'Warning', reason: 'ReleaseFailing', message, id: `${wait.since}` });
    if (message === wait.message) wait.lasting = message;
    wait.message = message;
    // A release that has failed and was not rolled back can stay for days.
    queue.add(key, Math.min(Math.max(POLL.shortest, (Date.now() - wait.since) / 20), POLL.longest));
  });

  deployments.observe((placeholder, { before, after }) => {
    if (before?.uid === after?.uid && before?.generation === after?.generation) return;
    const key = `${placeholder.namespace}/${placeholder.name}`;
    // Helm says only that it timed out.
    const message = waits.get(key)?.lasting ?? waits.get(key)?.message;
    if (message) report(context, placeholder, { type: 'Warning', reason: 'ReleaseUnproven', message });
    waits.delete(key);
    if (!after || !awaitedBy(after)) return;
    waits.set(key, { since: Date.now() });
    queue.add(key);
  });
}
