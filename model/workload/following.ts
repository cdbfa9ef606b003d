/** Whether a change to a source restarts a workload. Each reason why not names the way to opt back in. */
import { readIgnore } from '../kube/annotations.js';
import { selects } from '../kube/labels.js';
import { GROUP, type Strings } from '../kube/object.js';
import { splitSource, type Read, type SourceId } from '../kube/reference.js';
import type { Policy } from '../policy/policy.js';
import { asksFor, isMatched } from '../policy/selection.js';
import type { Workload } from './workload.js';

/** A workload, and one of its sources, as far as that is known. */
export interface Reading {
  workload: Pick<Workload, 'labels' | 'operators' | 'settings'>;
  source: { id: SourceId; annotations?: Strings; operator?: string; immutable?: boolean };
  policy: Policy;
}

const OPT_IN = annotate('enabled', 'true');

function annotate(name: string, value: string): string {
  return `(to restart it, annotate the workload ${GROUP}/${name}=${value})`;
}

/** Why no change to this source restarts the workload, if none does. The first rule that applies wins. */
export function whyUnfollowed(reading: Reading): string | undefined {
  const { workload, source, policy } = reading;
  const { id } = source;
  const { selection } = workload.settings;
  if (readIgnore(source.annotations).ignored) return `${id} is annotated to be ignored`;
  if (selection.ignored.some((pattern) => pattern.test(id))) return `the workload's annotations ignore ${id}`;
  if (isNamed(reading)) return undefined;

  const rule = policy.ignoreSources.find(
    ({ selector, sources }) => selects(selector, workload.labels) && sources.some((pattern) => pattern.test(id)),
  );
  if (rule) return `AutoApplyConfig ${rule.config} ignores ${id} ${annotate('extra-sources', id)}`;
  const auto = isMatched(selection, id, source.annotations) || selection.auto[splitSource(id).kind];
  if (auto) return undefined;
  if (auto === false) return `the workload's annotations do not select ${id} ${OPT_IN}`;
  if (policy.optIn) return `the mode is OptIn and the workload has not opted in ${OPT_IN}`;
  // An operator reloads or rolls its pods itself, and may rewrite its config whenever one of them goes.
  const isOperatorsOwn = source.operator !== undefined && workload.operators.includes(source.operator);
  return isOperatorsOwn ? `one operator (${source.operator}) manages both ${id} and the workload ${OPT_IN}` : undefined;
}

/** Why the pod is trusted to take a change up through this read while it runs, if it is. */
export function whyReloaded(reading: Reading, { inPlace, reloader }: Read): string | undefined {
  const { workload, source, policy } = reading;
  const { volumeUpdates, selection } = workload.settings;
  // The kubelet does not watch an immutable source.
  if (!inPlace || source.immutable || isNamed(reading) || volumeUpdates === 'Restart') return undefined;
  const optBack = annotate('volume-updates', 'Restart');
  if ((volumeUpdates ?? policy.volumeUpdates) === 'Ignore')
    return `${source.id} is updated in place, and volume updates are ignored ${optBack}`;
  const isAskedOfOthers =
    selection.byOtherTool[splitSource(source.id).kind] || isMatched(selection, source.id, source.annotations);
  return reloader && !isAskedOfOthers ? `the sidecar ${reloader} reloads ${source.id} ${optBack}` : undefined;
}

function isNamed({ workload, source }: Reading): boolean {
  const { selection } = workload.settings;
  return asksFor(selection, source.id) && !selection.dormant.includes(source.id);
}
