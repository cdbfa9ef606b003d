import type { Connection } from '@temporalio/client';
import { rootCause } from '../../client/temporal/connection.js';
import type { Rollouts } from '../../client/temporal/rollouts.js';
import { SEARCH_ATTRIBUTES } from '../../workflows/contract.js';

/** INDEXED_VALUE_TYPE_KEYWORD. */
const KEYWORD = 2;
const NAMES = Object.values(SEARCH_ATTRIBUTES).map(({ name }) => name);

/** Registers those that are missing. Never throws: returns why rollouts cannot be found by them, if they cannot. */
export async function registerSearchAttributes(rollouts: Rollouts): Promise<string | undefined> {
  try {
    await rollouts.call(() => addMissing(rollouts));
    return undefined;
  } catch (error) {
    // Someone with more rights may have added them, or another replica a moment ago.
    return (await areSearchable(rollouts)) ? undefined : rootCause(error);
  }
}

async function addMissing({ temporal }: Rollouts): Promise<void> {
  const { namespace } = temporal.options;
  const { operatorService } = temporal.connection as Connection;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const missing = NAMES.filter((name) => !(name in customAttributes));
  if (missing.length === 0) return;
  const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
  await operatorService.addSearchAttributes({ namespace, searchAttributes });
}

function areSearchable(rollouts: Rollouts): Promise<boolean> {
  const query = NAMES.map((name) => `${name} = 'none'`).join(' AND ');
  return rollouts
    .call(() => rollouts.temporal.workflow.count(query))
    .then(
      () => true,
      () => false,
    );
}
