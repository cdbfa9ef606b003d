import { continueAsNew, patched, proxyActivities, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import type { Assessment, LegacyActivities } from '../../activities/legacy/index.js';
import type { Request } from '../../model/restart/record/requests.js';
import type { Status } from '../../model/status/status.js';
import { restartSignal, type RestartInput } from '../contract.js';
import { BRIEF, HEARTBEATING, LOCAL } from '../options.js';
import { Controls } from './controls.js';
import { Slot } from './slot.js';

const { assess } = proxyLocalActivities<LegacyActivities>(LOCAL);
const { advance } = proxyActivities<LegacyActivities>({
  ...HEARTBEATING,
  summary: 'Replace a batch and check its health',
});
const { requestRestart, recordCancel, forgetFlapping } = proxyActivities<LegacyActivities>(BRIEF);

/** These waits end with a signal, and there may be hundreds of them at once. */
const WOKEN = ['Queued', 'AwaitingCanary', 'CanaryFailed'];
const IN_CASE = 30_000;

/** The restart of 0.1.0. It is here to replay the runs that began then, and hands each over at its next turn. */
export function restart(input: RestartInput): Promise<Status> {
  const { workload, cluster } = input;
  const subject = { target: `${workload.kind.toLowerCase()}/${workload.name}`, namespace: workload.namespace };
  // What people ask for goes on the workload's record, in the order asked, so that it outlasts this workflow.
  const errands: (() => Promise<void>)[] = [];
  let { memory } = input;
  /** Those that no look has taken account of. A yolo that one has may have outlived its revision, and is dropped. */
  const requests: Request[] = [];
  let isRestartPending = false;
  const controls: Controls = new Controls(subject, input.carried, (control) => {
    requests.push({ control, revision: isRestartPending ? undefined : memory?.revision });
    if (control === 'cancel') errands.push(() => recordCancel(workload));
    if (control === 'resume' && controls.status.reason === 'Flapping') errands.push(() => forgetFlapping(workload));
  });
  const slot = new Slot(cluster, controls, input.claim);
  setHandler(restartSignal, (request?: { id?: unknown; yolo?: unknown }) => {
    const id = typeof request?.id === 'string' ? request.id : String(Date.now());
    errands.push(() => requestRestart(workload, id));
    requests.push({ control: 'restart', id });
    isRestartPending = true;
    controls.obey(request?.yolo === true ? 'yolo' : 'resume');
    controls.show({ reason: 'Starting', message: 'A restart was requested.' });
  });

  return controls.run(async () => {
    let known: Assessment | undefined;
    for (;;) {
      if (patched('leave-legacy')) {
        await slot.free();
        const { revision } = isRestartPending ? {} : (memory ?? {});
        await continueAsNew({ cluster, workload, carried: controls.handOver(true), memory, revision, requests });
      }
      if (controls.takeSignals()) known = undefined;
      for (let errand; (errand = errands.shift());) await errand();
      const carried = controls.handOver();
      if (carried) await continueAsNew<typeof restart>({ ...input, carried, memory, claim: slot.claim });

      const { rushed, paused } = controls;
      const queued = slot.isQueued;
      const heard = known ? 0 : requests.length;
      const { next, state, progress, limit, blockedAfter, ...learnt } =
        known ?? (await assess({ workload, memory, rushed, paused, queued }));
      known = undefined;
      memory = learnt.memory ?? memory;
      if (learnt.memory && requests.splice(0, heard).length > 0)
        isRestartPending = requests.some(({ control }) => control === 'restart');
      // A look that a signal has overtaken is no ground for ending, nor for acting if a person sent the signal.
      const isOverruled = (): boolean => errands.length > 0 || controls.paused !== paused || controls.rushed !== rushed;
      if (isOverruled() || queued !== slot.isQueued || (controls.stirred && next === 'finish')) continue;

      if (next === 'act' && limit > 0 && (!(await slot.take(limit)) || isOverruled())) continue;
      controls.show(state, progress);
      if (state.reason === 'Queued') await slot.take(limit);
      else if (next === 'finish' || slot.isQueued || (next === 'wait' && state.reason !== 'ApiUnavailable'))
        await slot.free();
      if (blockedAfter !== undefined) await controls.announce(cluster, blockedAfter);

      // Nothing is awaited between this check for signals and the return, so none can be lost.
      if (isOverruled() || (controls.stirred && next === 'finish')) continue;
      if (next === 'finish') return;
      if (next === 'wait') await (WOKEN.includes(state.reason) ? controls.sleep(IN_CASE) : controls.nap());
      else known = await controls.interruptibly(() => advance({ workload, memory, rushed, paused }, next === 'act'));
      memory = known?.memory ?? memory;
    }
  });
}
