import { ApplicationFailure, Context } from '@temporalio/activity';
import { z } from 'zod';
import type { Api } from '../kube/api.js';
import type { Cache } from '../kube/cache.js';
import { egressProxyFor } from '../kube/kubeconfig/egress.js';
import { resource, SECRETS } from '../kube/resources.js';
import { readPolicy } from '../kube/restart/observation.js';
import { SECOND } from '../model/duration.js';
import { stringsSchema } from '../model/kube/object.js';
import { webhooksFor, type Webhook } from '../model/policy/policy.js';
import { webhookBody, workflowPath, type Notification } from '../model/status/notification.js';
import { post } from './post.js';

export interface NotifyDependencies {
  api: Api;
  cache: Cache;
  systemNamespace: string;
  /** Where people reach the Temporal UI. */
  temporalUi: string;
}

export interface NotifyActivities {
  /** A step that 0.1.0 scheduled names no namespace. */
  findWebhooks(event: Notification['event'], namespace?: string, stage?: string): Promise<Webhook[]>;
  postWebhook(webhook: Webhook, notification: Notification): Promise<void>;
}

const URLS = resource(SECRETS, z.object({ data: stringsSchema.default({}) }));

export function notifyActivities({ api, cache, systemNamespace, temporalUi }: NotifyDependencies): NotifyActivities {
  return {
    async findWebhooks(event, namespace = '', stage) {
      const policy = await readPolicy({ reader: cache, systemNamespace });
      return webhooksFor(policy, namespace, stage).filter(({ events }) => events.includes(event));
    },

    /** The URL is a secret, so no error may quote it. */
    async postWebhook({ secretName, key, format }, notification) {
      const source = `key ${key} of Secret ${systemNamespace}/${secretName}`;
      const encoded = (await api.get(URLS, systemNamespace, secretName))?.data[key];
      const url = z.url({ protocol: /^https?$/ }).safeParse(
        Buffer.from(encoded ?? '', 'base64')
          .toString()
          .trim(),
      ).data;
      if (!url) throw ApplicationFailure.retryable(`There is no HTTP URL in ${source}.`);

      const { workflowId, runId } = notification;
      const link = `${temporalUi.replace(/\/$/, '')}${workflowPath(Context.current().info.namespace, workflowId)}/${runId}`;
      const response = await post(new URL(url), {
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(webhookBody(format, notification, link)),
        signal: AbortSignal.timeout(10 * SECOND),
      }).catch(() => undefined);
      response?.destroy();
      const status = response?.statusCode;
      if (status !== undefined && status >= 200 && status < 300) return;
      const nonRetryable = status !== undefined && status < 500 && status !== 408 && status !== 429;
      const route = egressProxyFor(new URL(url)) ? ', through a proxy (to go direct, add its host to NO_PROXY)' : '';
      throw ApplicationFailure.create({
        message: `The webhook in ${source} ${status ? `answered ${status}` : 'did not answer'}${route}.`,
        nonRetryable,
      });
    },
  };
}
