import type { Provider } from '../provider.js';
import { followGroup } from './follow.js';
import { windUp } from './hook.js';
import { findGroups } from './plan.js';
import { clearGroup, startGroup } from './start.js';

/** AWS's instance refresh, paced by a termination lifecycle hook. */
export const autoScalingGroups: Provider = {
  find: findGroups,
  clear: clearGroup,
  start: startGroup,
  follow: followGroup,
  cleanUp: windUp,
};
