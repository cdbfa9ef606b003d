import { proxyActivities } from '@temporalio/workflow';
import type { NotifyActivities } from '../activities/notify.js';
import type { Notification } from '../model/status/notification.js';

const { findWebhooks, postWebhook } = proxyActivities<NotifyActivities>({
  startToCloseTimeout: '30s',
  scheduleToCloseTimeout: '1h',
  retry: { initialInterval: '1s', maximumInterval: '5m' },
});

/** Tells the webhooks of one event. It is a workflow of its own, so that no rollout ever waits for a webhook. */
export async function notify(notification: Notification): Promise<void> {
  const webhooks = await findWebhooks(notification.event, notification.namespace, notification.stage);
  const outcomes = await Promise.allSettled(webhooks.map((webhook) => postWebhook(webhook, notification)));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
