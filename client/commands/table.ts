/** Rollouts as rows: one for each change. */
import { formatDuration, MINUTE, SECOND } from '../../model/duration.js';
import { withoutParts } from '../../model/inspect/overview.js';
import { describeCausesBriefly } from '../../model/status/cause.js';
import { truncate } from '../../model/text.js';
import type { Rollout } from '../temporal/rollouts.js';
import { columns } from './print.js';

const LONGEST_MESSAGE = 160;

interface Layout {
  isWide?: boolean;
  /** To follow an earlier table: these rows alone, in the columns that all would have. */
  only?: Rollout[];
  hasHeading?: boolean;
}

export function age({ startedAt }: Rollout): string {
  const elapsed = Math.max(0, Date.now() - Date.parse(startedAt));
  return formatDuration(elapsed - (elapsed % (elapsed > 10 * MINUTE ? MINUTE : SECOND)));
}

export function tabulate(rollouts: Rollout[], { isWide, only, hasHeading }: Layout = {}): string {
  const shown = withoutParts(rollouts);
  if (shown.length === 0) return '';
  const heading = ['NAMESPACE', 'TARGET', 'PHASE', 'REASON', 'PROGRESS', 'READY', 'AGE', 'WORKLOAD'];
  const rows = isWide
    ? [[...heading, 'CAUSE', 'MESSAGE'], ...shown.map((one) => [...rowOf(one), ...detailsOf(one)])]
    : [heading, ...shown.map(rowOf)];
  if (!only) return columns(rows);
  const isPrinted = [!hasHeading, ...shown.map((one) => only.includes(one))];
  return columns(rows, Infinity)
    .split('\n')
    .filter((_, line) => isPrinted[line])
    .join('\n');
}

function rowOf(rollout: Rollout): string[] {
  const { namespace, target, phase, reason, progress, pods, stages, workloads: [first] = [] } = rollout;
  const others = !stages && progress.total > 1 ? ` +${progress.total - 1}` : '';
  return [
    stages ? '(stages)' : namespace,
    target,
    phase,
    reason,
    `${progress.done}/${progress.total}`,
    pods ? `${pods.ready}/${pods.desired}` : '',
    age(rollout),
    first ? `${first.namespace ? `${first.namespace}/` : ''}${first.target}${others}` : '',
  ];
}

function detailsOf({ causes, message }: Rollout): string[] {
  return [causes ? describeCausesBriefly(causes) : '', truncate(message.replace(/\s+/g, ' '), LONGEST_MESSAGE)];
}
