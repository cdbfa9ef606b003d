import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { continueAsNew, executeChild, ParentClosePolicy, patched, workflowInfo } from '@temporalio/workflow';
import type { RefreshActivities } from '../../activities/refresh/index.js';
import { backoff } from '../../model/backoff.js';
import {
  DRAIN_POLL,
  scopeOf,
  taskFor,
  type GroupTask,
  type PlannedGroup,
  type RefreshPlan,
} from '../../model/refresh/plan.js';
import type { RefreshRequest } from '../../model/refresh/request.js';
import { command, isOver, phaseOf, type Reason, type State, type Status } from '../../model/status/status.js';
import { count, enumerate } from '../../model/text.js';
import { fitId } from '../../model/workflow-id.js';
import { START_REFRESH, type RefreshCourse, type RefreshInput } from '../contract.js';
import { Controls } from '../controls.js';
import { BRIEF, HEARTBEATING } from '../options.js';
import { labelledActivities, summaryOf } from '../timeline.js';
import { describeStart, groupLabel, waitLabel } from './labels.js';
import { RETRY_AWS, startRefresh } from './start-refresh.js';

const step = labelledActivities<RefreshActivities>(HEARTBEATING);
const briefStep = labelledActivities<RefreshActivities>(BRIEF);

/** What `refresh` would do. */
export function previewRefresh(request: RefreshRequest): Promise<RefreshPlan | { state: State }> {
  return step('Find the groups').planRefresh(request);
}

/** Replaces the nodes of some groups: one group at a time, masters first. To this, each NodeClaim is a group of one. */
export function refresh(input: RefreshInput): Promise<Status> {
  const { request } = input;
  const { kind, name, namespace } = request.target;
  const controls = new Controls({ target: `${kind}/${name}`, namespace }, input);
  const course: RefreshCourse = input.course ?? { startedAt: Date.now(), done: 0 };
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const holder = { id: workflowId, run: firstExecutionRunId };

  async function nextStep(): Promise<State | undefined> {
    const { plan, running, done } = course;
    const group = plan?.groups[done];
    const task = group && { ...taskFor(plan, group), holder, pastBudgets: controls.passes('budget') };
    if (task && running) return follow(task, running);
    if (plan?.groups.length === 0) return { reason: 'UpToDate', message: `No node of ${name} is due to be replaced.` };
    if (plan && !task) {
      const names = kind === 'nodepool' ? [`the drifted nodes of ${name}`] : plan.groups.map((one) => one.name);
      return { reason: 'Refreshed', message: `Refreshed ${enumerate(names)}.` };
    }
    if (controls.cancelled)
      return {
        reason: 'CancelRequested',
        message: `Cancelled after ${count(done, kind === 'nodepool' ? 'node' : 'group')}.`,
      };
    if (!task) return findGroups();
    if (!controls.paused) return start(task);
    const resume = command('resume', controls.status.target, namespace);
    return { reason: 'PauseRequested', message: `Paused before ${task.group.name}. Go on with: ${resume}` };
  }

  async function findGroups(): Promise<State | undefined> {
    const plan = await step('Find the groups').planRefresh(request);
    if ('state' in plan) return plan.state;
    course.plan = plan;
    await warn(plan.warnings);
    return undefined;
  }

  async function start(task: GroupTask): Promise<State | undefined> {
    const frozen = course.done === 0 ? await controls.findFreeze() : undefined;
    const obstacle = frozen ? { state: frozen } : ((await checkWindows()) ?? (await findObstacle(task)));
    if (controls.hasSignals) return undefined;
    const started = obstacle ?? (await startUnderLock(input.cluster, task, groupLabel(course, 'start the refresh of')));
    if ('state' in started) {
      const { reason } = started.state;
      if (isDeferral(reason) && reason !== controls.status.reason)
        await report(groupLabel(course, 'report the delay of'), started.state);
      return started.state;
    }
    course.running = { ...started, drains: {} };
    const state = { reason: 'Refreshing', message: describeStart(task.group, started.id) } as const;
    controls.show(state);
    await report(groupLabel(course, 'report the start of'), state);
    return undefined;
  }

  async function checkWindows(): Promise<{ state: State } | undefined> {
    if (controls.passes('window')) return undefined;
    const skip = command('skip window', controls.status.target, namespace);
    return briefStep(groupLabel(course, 'check the windows for')).checkWindows(skip);
  }

  /** A request that has to wait leaves the lock alone. Those that wait would otherwise keep each other from looking. */
  async function findObstacle(task: GroupTask): Promise<{ state: State } | undefined> {
    if (!patched('look-before-lock')) return undefined;
    const clearance = await step(groupLabel(course, 'look for what holds up')).clearGroup(task);
    return 'state' in clearance ? clearance : undefined;
  }

  async function follow(task: GroupTask, running: NonNullable<RefreshCourse['running']>): Promise<State | undefined> {
    const orders = { cancelled: controls.cancelled, rushed: controls.yolo, pastBudgets: controls.passes('budget') };
    const seen = await step(groupLabel(course, 'check on')).followGroup(task, running, orders);
    course.running = seen.running ?? running;
    await warn(seen.warnings ?? []);
    if (seen.state.reason !== 'Refreshed') return seen.state;
    course.running = undefined;
    course.done++;
    controls.show({ reason: 'Starting', message: seen.state.message });
    return undefined;
  }

  async function warn(warnings: string[]): Promise<void> {
    controls.warn(warnings);
    for (const warning of warnings) await report(`Warn: ${warning}`, { warning });
  }

  function report(label: string, news: State | { warning: string }): Promise<void> {
    return briefStep(label).reportRefresh(request, news, firstExecutionRunId);
  }

  function end(ending: State): Promise<State> {
    const duration = Date.now() - course.startedAt;
    return briefStep(`End as ${ending.reason}`).endRefresh(request, ending, firstExecutionRunId, duration);
  }

  return controls.run(async () => {
    if (request.annotated && !input.course) await briefStep('Accept the annotation').acceptRefresh(request);
    for (let failures = 0; ;) {
      const carried = controls.handOver();
      if (carried) await continueAsNew<typeof refresh>({ ...input, carried, course });
      controls.takeSignals();
      const state = await nextStep();
      if (!state) continue;
      const progress = { done: course.done, total: course.plan?.groups.length ?? 0 };
      const hasEnded = isOver(phaseOf(state.reason));
      controls.show(hasEnded ? await end(state) : state, progress);
      await controls.notifyWebhooks(input.cluster);
      if (hasEnded) return;
      failures = /Unavailable$|^Refused$/.test(state.reason) ? failures + 1 : 0;
      const label = waitLabel(course, state.reason);
      await (['Cooldown', 'PauseRequested', 'Frozen'].includes(state.reason)
        ? controls.waitWithBackoff(label)
        : controls.wait(label, pollDelay(course, failures)));
    }
  });
}

function isDeferral(reason: Reason): boolean {
  // During an upgrade, a workflow of 0.1.0 can hear this reason from a newer worker's activity.
  if (reason === 'DeadNode') return patched('report-dead-master');
  return ['Cooldown', 'OtherRefresh', 'OutsideWindow', 'Frozen'].includes(reason);
}

/** How long to leave AWS alone: longer after each failure, but never so long that a hook would time out. */
function pollDelay({ plan, done, running }: RefreshCourse, failures: number): number {
  const first = plan?.pollInterval ?? RETRY_AWS.first;
  const interval = backoff(failures, { first, longest: Math.max(RETRY_AWS.longest, first) });
  const { drainHook, provider } = plan?.groups[done] ?? {};
  return running && (drainHook !== undefined || provider === 'nodepool') ? Math.min(interval, DRAIN_POLL) : interval;
}

async function startUnderLock(cluster: string, task: GroupTask, label: string): ReturnType<typeof startRefresh> {
  const { name } = task.group;
  try {
    return await executeChild(startRefresh, {
      workflowId: lockId(cluster, task.group),
      args: [task],
      parentClosePolicy: ParentClosePolicy.TERMINATE,
      staticSummary: summaryOf(label),
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    return { state: { reason: 'Starting', message: `Another request is looking at ${name} or its fellow masters.` } };
  }
}

function lockId(cluster: string, group: PlannedGroup): string {
  const scope = group.masterOf ? ['masters', ...Object.values(group.masterOf)] : [scopeOf(group)];
  const id = [START_REFRESH, cluster, ...scope].join(':');
  // Temporal on SQLite takes longer ids, so a history of 0.1.0 can hold one.
  return fitId(id) === id || !patched('fit-lock-id') ? id : fitId(id);
}
