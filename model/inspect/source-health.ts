/** What a GitOps tool is told of a ConfigMap. It is what `wait` would say of it, bar the cases in which a sync would hang. */
import { MINUTE } from '../duration.js';
import { nameOf } from '../kube/object.js';
import type { ObservedSource } from '../restart/observation.js';
import { deployUnderWay } from '../restart/gates/deploys.js';
import { missingConfig } from '../restart/gates/holds.js';
import type { RolloutState } from '../restart/step.js';
import { describeUndoSince, describeWithdrawn } from '../rollback/awaited.js';
import { healthOf, type Health } from '../source/health-report.js';
import type { History } from '../source/history.js';
import { currentOf } from '../source/revisions.js';
import type { Source } from '../source/source.js';
import { enumerate } from '../text.js';
import { hasPendingTemplate } from '../workload/workload.js';
import { isUntouchedBy, judgeWorkload } from './assessment.js';
import { excuseBystanders, isDownRegardless, withCause } from './consumers.js';
import { describeSuccess, summarize, type Finding } from './findings.js';

/** A tool writes nothing when git is put back to what an undo has restored, so only time can end that verdict. */
const UNDO_TOLD_FOR = 10 * MINUTE;

/** One whose latest write is in its history. */
export interface RecordedSource extends ObservedSource {
  source: Source;
  history: History;
}

/** After an undo the pods are healthy, and the edit has not landed. */
export function healthOfUndone({ id, source, history }: RecordedSource, now: number): Health | undefined {
  const withdrawn = describeWithdrawn(history);
  if (withdrawn) return healthOf('Degraded', withdrawn);
  const log = history.revisionLog;
  if (!log || history.versions?.isOn) return undefined;
  const { number, at } = currentOf(log);
  const isOver = (source.valuesWrittenAt ?? 0) > at || now >= at + UNDO_TOLD_FOR;
  const undone = isOver ? undefined : describeUndoSince(id, log, number - 1);
  return undone === undefined ? undefined : healthOf('Degraded', undone);
}

/** Pods that are left on older values on purpose are only warned of, though they would fail a `wait`. */
export function healthOfConsumers(observed: RecordedSource, consumers: RolloutState[]): Health {
  const isLater = ({ workload }: RolloutState): boolean =>
    (observed.source.deployOrder ?? 0) < (workload.deployOrder ?? 0);
  const waiting = consumers.filter((state) => isLater(state) && awaitsTemplate(state, observed));
  if (waiting.length > 0) {
    const names = enumerate(waiting.map(({ workload }) => nameOf(workload)));
    return healthOf('AwaitingDeploy', `No pod runs it yet. The deploy goes on to ${names} first.`);
  }
  const judged = consumers
    .map((state) => ({ state, assessment: withCause(judgeWorkload(state, observed.id), state) }))
    // What mends a later wave's own trouble could never get past a verdict that told of it.
    .filter(
      ({ state, assessment }) => assessment.outcome === 'current' || !isLater(state) || isTakingUp(state, observed),
    );
  const findings = excuseBystanders(observed, judged, (state) => isDownRegardless(state, observed.id)).map(
    ({ state: { workload }, assessment }): Finding => ({
      ...assessment,
      target: nameOf(workload),
      namespace: workload.namespace,
    }),
  );
  const failed = findings.filter(({ outcome }) => outcome === 'failed');
  if (failed.length > 0) return healthOf('Degraded', summarize(failed));
  const pending = findings.filter(({ outcome }) => outcome === 'pending');
  if (pending.length > 0) return healthOf('Progressing', summarize(pending));
  return healthOf('Healthy', describeSuccess(findings).join(' '));
}

/** A rollout ends before its last pod has stayed up, so a verdict that has followed it goes on to wait for that. */
function isTakingUp(state: RolloutState, observed: RecordedSource): boolean {
  const isFollowed =
    observed.source.report?.health !== undefined && state.stored.status?.sources?.includes(observed.id);
  return isFollowed === true || !isUntouchedBy(state, observed);
}

/** Its restart is held for the deploy, or lacks a key that only its next template may do without. */
function awaitsTemplate(state: RolloutState, { id }: ObservedSource): boolean {
  const isBehind = state.causes.some(({ history }) => history.source === id);
  const isHeld = deployUnderWay(state) !== undefined || missingConfig(state).length > 0;
  return isBehind && isHeld && !hasPendingTemplate(state.workload, state.live);
}
