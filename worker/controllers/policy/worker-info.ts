import { z } from 'zod';
import { hasCode } from '../../../kube/errors.js';
import { CONFIGS, resource } from '../../../kube/resources.js';
import { saveWorkerInfo, WORKER_INFO } from '../../../kube/worker-info.js';
import { REPORT_EVERY } from '../../../model/inspect/webhook.js';
import { SOURCE_KINDS } from '../../../model/kube/reference.js';
import type { Webhook } from '../../admission/webhook.js';
import { workQueue, type ControllerContext } from '../context.js';
import { keepOwnObject } from './own-objects.js';

const RAW_CONFIGS = resource(
  CONFIGS,
  z.object({ metadata: z.object({ name: z.string() }), spec: z.looseObject({}).default({}) }),
);

/** Keeps the ConfigMap from which the CLI learns the policy, and what is watched. Returns whether it is current. */
export function publishWorkerInfo(context: ControllerContext, webhook?: Webhook): () => boolean {
  const { api, cache, sources, systemNamespace, timing, flags, log } = context;
  let hasTried = false;
  const queue = workQueue(context, 'worker-info', 1, async () => {
    try {
      const stored = await api.list(RAW_CONFIGS, '');
      const configs = stored.map(({ metadata, spec }) => ({
        metadata,
        // Stages may name other tenants, and no client goes by them.
        spec: { ...spec, webhook: undefined, stages: undefined },
        status: {},
      }));
      const watched = SOURCE_KINDS.filter((kind) => sources[kind]);
      await saveWorkerInfo(api, systemNamespace, {
        watched,
        namespaces: flags.namespaces,
        minReady: timing.minReady,
        configs,
        webhook: webhook && { isReachable: webhook.isReachable, at: Date.now() },
      });
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      log.warn(`Cannot write configmap/${WORKER_INFO}, which teams need for plan, explain and wait: ${error.message}`);
    } finally {
      hasTried = true;
    }
  });
  cache.of(CONFIGS).subscribe((_, { before, after }) => {
    if (before?.generation !== after?.generation) queue.add(WORKER_INFO);
  });
  if (webhook) {
    webhook.onChange = () => queue.add(WORKER_INFO);
    setInterval(() => queue.add(WORKER_INFO), REPORT_EVERY).unref();
  }
  keepOwnObject(context, 'configmap', WORKER_INFO, queue);
  queue.add(WORKER_INFO);
  return () => hasTried;
}
