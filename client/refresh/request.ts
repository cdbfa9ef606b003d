import { kebabCase } from 'es-toolkit/string/kebabCase';
import { compareText } from '../../model/collections.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { parseNodegroups } from '../../model/refresh/nodegroup.js';
import {
  parseTags,
  refreshSettingsSchema,
  type RefreshRequest,
  type RefreshSettings,
} from '../../model/refresh/request.js';
import type { RequestOptions } from '../../model/status/control.js';
import { isRefreshTarget, type Target } from '../target.js';

export interface RefreshOptions extends RefreshSettings, RequestOptions {
  /** For `asg`, `tag` and `nodegroup` targets. The default is the worker's. */
  region?: string;
}

const FOR_NODEGROUPS = ['kubernetesVersion', 'releaseVersion', 'launchTemplateVersion'] as const;
const FOR_AUTO_SCALING = ['minHealthy', 'maxHealthy', 'warmup', 'skipMatching', 'drainHook'] as const;

/** By kind of target, the options that would have no effect. */
const UNFIT: Partial<Record<string, readonly (keyof RefreshOptions)[]>> = {
  nodegroup: [...FOR_AUTO_SCALING, 'drainTimeout', 'joinTimeout'],
  nodepool: [...FOR_AUTO_SCALING, ...FOR_NODEGROUPS, 'region'],
};

export function refreshRequest(target: Target, options: RefreshOptions): RefreshRequest {
  if (!isRefreshTarget(target))
    throw new UsageError(
      `A ${target.kind} has no nodes. Name asg/NAME, tag/KEY=VALUE, nodegroup/CLUSTER/NAME, nodepool/NAME or an AWS resource of Giant Swarm's.`,
    );
  if (options.region !== undefined && target.namespace !== '')
    throw new UsageError(`The region of an ${target.kind} is that of its AWSCluster, so leave out --region.`);
  if (!/^[a-z0-9-]+$/.test(options.region ?? 'none'))
    throw new UsageError(`${JSON.stringify(options.region)} is not a region.`);
  const unfit = (UNFIT[target.kind] ?? FOR_NODEGROUPS).find((name) => options[name] !== undefined);
  if (unfit) throw new UsageError(`--${kebabCase(unfit)} is not for ${target.kind} targets.`);
  if (options.drain === false && target.kind in UNFIT) throw new UsageError('--no-drain is for Auto Scaling groups.');
  if (options.drain === false && options.drainHook !== undefined)
    throw new UsageError('--no-drain cannot be set beside --drain-hook.');
  if (target.kind === 'nodegroup') asUsage(() => parseNodegroups(target.name));
  const settings = refreshSettingsSchema.safeParse(options);
  if (settings.error)
    throw new UsageError(`Cannot refresh: ${settings.error.issues.map(({ message }) => message).join('; ')}.`);
  return { target, settings: settings.data, region: options.region };
}

/** In one order, so that the same filter is always the same rollout. */
export function sortTags(text: string): string {
  const tags = Object.entries(asUsage(() => parseTags(text))).sort(([a], [b]) => compareText(a, b));
  return tags.map(([key, value]) => `${key}=${value}`).join(',');
}

function asUsage<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new UsageError(`${messageOf(error)}.`);
  }
}
