import { ApplicationFailure, Context } from '@temporalio/activity';
import { z } from 'zod';
import type { Api } from '../kube/api.js';
import type { Cache } from '../kube/cache.js';
import { resource, SECRETS } from '../kube/resources.js';
import { SECOND } from '../model/duration.js';
import { webhookBody, workflowPath, type Notification } from '../model/notification.js';
import { stringsSchema } from '../model/object.js';
import type { Webhook } from '../model/policy.js';
import { readPolicy } from './restart/look.js';

export interface NotifyTools {
  api: Api;
  cache: Cache;
  systemNamespace: string;
  /** Where people reach the Temporal UI. */
  temporalUi: string;
}

export interface NotifyActivities {
  findWebhooks(event: Notification['event']): Promise<Webhook[]>;
  postWebhook(webhook: Webhook, notification: Notification): Promise<void>;
}

const URLS = resource(SECRETS, z.object({ data: stringsSchema.default({}) }));

export function notifyActivities({ api, cache, systemNamespace, temporalUi }: NotifyTools): NotifyActivities {
  return {
    findWebhooks: async (event) =>
      (await readPolicy({ reader: cache, systemNamespace })).webhooks.filter(({ events }) => events.includes(event)),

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
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(webhookBody(format, notification, link)),
        redirect: 'manual',
        signal: AbortSignal.timeout(10 * SECOND),
      }).catch(() => undefined);
      await response?.body?.cancel();
      if (response?.ok) return;
      const { status } = response ?? {};
      const nonRetryable = status !== undefined && status < 500 && status !== 408 && status !== 429;
      throw ApplicationFailure.create({
        message: `The webhook in ${source} ${status ? `answered ${status}` : 'did not answer'}.`,
        nonRetryable,
      });
    },
  };
}
