import { compareText } from '../../model/collections.js';
import { messageOf, UsageError } from '../../model/errors.js';
import {
  parseTags,
  refreshSettingsSchema,
  type RefreshRequest,
  type RefreshSettings,
} from '../../model/refresh/request.js';
import type { RequestOptions } from '../../model/status/control.js';
import { isRefreshTarget, type Target } from '../target.js';

export interface RefreshOptions extends RefreshSettings, RequestOptions {
  /** For `asg` and `tag` targets. The default is the worker's. */
  region?: string;
}

export function refreshRequest(target: Target, options: RefreshOptions): RefreshRequest {
  if (!isRefreshTarget(target))
    throw new UsageError(
      `A ${target.kind} has no nodes. Name asg/NAME, tag/KEY=VALUE or an AWS resource of Giant Swarm's.`,
    );
  if (options.region !== undefined && target.namespace !== '')
    throw new UsageError(`The region of an ${target.kind} is that of its AWSCluster, so leave out --region.`);
  if (!/^[a-z0-9-]+$/.test(options.region ?? 'none'))
    throw new UsageError(`${JSON.stringify(options.region)} is not a region.`);
  const settings = refreshSettingsSchema.safeParse(options);
  if (settings.error)
    throw new UsageError(`Cannot refresh: ${settings.error.issues.map(({ message }) => message).join('; ')}.`);
  return { target, settings: settings.data, region: options.region };
}

/** In one order, so that the same filter is always the same rollout. */
export function sortTags(text: string): string {
  try {
    const tags = Object.entries(parseTags(text)).sort(([a], [b]) => compareText(a, b));
    return tags.map(([key, value]) => `${key}=${value}`).join(',');
  } catch (error) {
    throw new UsageError(`${messageOf(error)}.`);
  }
}
