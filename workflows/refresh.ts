import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { continueAsNew, executeChild, ParentClosePolicy, proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { RefreshActivities } from '../activities/refresh/index.js';
import type { GroupTask, RefreshPlan } from '../model/refresh/plan.js';
import type { RefreshRequest } from '../model/refresh/request.js';
import { command, isOver, phaseOf, type State, type Status } from '../model/status.js';
import { count, enumerate, escapeMarkdown } from '../model/text.js';
import { START_REFRESH, type RefreshCourse, type RefreshInput } from './contract.js';
import { Controls } from './controls.js';
import { BRIEF, HEARTBEATING } from './options.js';
import { startRefresh } from './start-refresh.js';

const { planRefresh, followGroup } = proxyActivities<RefreshActivities>(HEARTBEATING);
const { acceptRefresh, checkWindows, reportRefresh, endRefresh } = proxyActivities<RefreshActivities>(BRIEF);

/** A lifecycle hook may time out after 30 s without a heartbeat. */
const DRAIN_POLL = 10_000;
const LONGEST_BACKOFF = 300_000;

/** What `refresh` would do. */
export function previewRefresh(request: RefreshRequest): Promise<RefreshPlan | { state: State }> {
  return planRefresh(request);
}

/** Refreshes the instances of some Auto Scaling groups: one group at a time, masters first. */
export function refresh(input: RefreshInput): Promise<Status> {
  const { request } = input;
  const { kind, name, namespace } = request.target;
  const controls = new Controls({ target: `${kind}/${name}`, namespace }, input.carried);
  const course: RefreshCourse = input.course ?? { startedAt: Date.now(), done: 0 };
  const { firstExecutionRunId } = workflowInfo();

  async function step(): Promise<State | undefined> {
    const { plan, running, done } = course;
    const group = plan?.groups[done];
    const task = group && {
      account: plan.account,
      preferences: plan.preferences,
      drainTimeout: plan.drainTimeout,
      group,
    };
    if (task && running) return follow(task, running);
    if (plan && !task)
      return { reason: 'Refreshed', message: `Refreshed ${enumerate(plan.groups.map((one) => one.name))}.` };
    if (controls.cancelled) return { reason: 'CancelRequested', message: `Cancelled after ${count(done, 'group')}.` };
    if (!task) return findGroups();
    if (!controls.paused) return start(task);
    const resume = command('resume', controls.status.target, namespace);
    return { reason: 'PauseRequested', message: `Paused before ${task.group.name}. Go on with: ${resume}` };
  }

  async function findGroups(): Promise<State | undefined> {
    const plan = await planRefresh(request);
    if ('state' in plan) return plan.state;
    course.plan = plan;
    await warn(plan.warnings);
    return undefined;
  }

  async function start(task: GroupTask): Promise<State | undefined> {
    const closed = controls.rushed ? undefined : await checkWindows(command('yolo', controls.status.target, namespace));
    if (controls.stirred) return undefined;
    const started = closed ?? (await startUnderLock(input.cluster, task));
    if ('state' in started) {
      const { reason } = started.state;
      const isDeferred = reason === 'Cooldown' || reason === 'OtherRefresh' || reason === 'OutsideWindow';
      if (isDeferred && reason !== controls.status.reason)
        await reportRefresh(request, started.state, firstExecutionRunId);
      return started.state;
    }
    course.running = { id: started.id, drains: {} };
    const state = {
      reason: 'Refreshing',
      message: `Started the refresh ${started.id} of ${task.group.name}.`,
    } as const;
    controls.show(state);
    await reportRefresh(request, state, firstExecutionRunId);
    return undefined;
  }

  async function follow(task: GroupTask, running: NonNullable<RefreshCourse['running']>): Promise<State | undefined> {
    const seen = await followGroup(task, running, { cancelled: controls.cancelled, rushed: controls.rushed });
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
    for (const warning of warnings) await reportRefresh(request, { warning }, firstExecutionRunId);
  }

  return controls.run(async () => {
    if (request.annotated && !input.course) await acceptRefresh(request);
    for (let failures = 0; ;) {
      const carried = controls.handOver();
      if (carried) await continueAsNew<typeof refresh>({ ...input, carried, course });
      controls.takeSignals();
      const state = await step();
      if (!state) continue;
      const progress = { done: course.done, total: course.plan?.groups.length ?? 0 };
      const hasEnded = isOver(phaseOf(state.reason));
      const duration = Date.now() - course.startedAt;
      controls.show(hasEnded ? await endRefresh(request, state, firstExecutionRunId, duration) : state, progress);
      await controls.announce(input.cluster);
      if (hasEnded) return;
      failures = /Unavailable$|^Refused$/.test(state.reason) ? failures + 1 : 0;
      await (state.reason === 'Cooldown' || state.reason === 'PauseRequested'
        ? controls.nap()
        : controls.sleep(pause(course, failures)));
    }
  });
}

/** How long to leave AWS alone: longer after each failure, but never so long that a hook would time out. */
function pause({ plan, done, running }: RefreshCourse, failures: number): number {
  const interval = Math.min(
    (plan?.pollInterval ?? 1000) * 2 ** failures,
    Math.max(LONGEST_BACKOFF, plan?.pollInterval ?? 0),
  );
  return running && plan?.groups[done]?.drainHook ? Math.min(interval, DRAIN_POLL) : interval;
}

async function startUnderLock(cluster: string, task: GroupTask): ReturnType<typeof startRefresh> {
  const { name, masterOf } = task.group;
  try {
    return await executeChild(startRefresh, {
      workflowId: [
        START_REFRESH,
        cluster,
        ...(masterOf ? ['masters', ...Object.values(masterOf)] : ['asg', name]),
      ].join(':'),
      args: [task],
      parentClosePolicy: ParentClosePolicy.TERMINATE,
      staticSummary: escapeMarkdown(`Start the refresh of ${name}`),
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    return { state: { reason: 'Starting', message: `Another request is looking at ${name} or its fellow masters.` } };
  }
}
