import { continueAsNew, proxyActivities, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import type { Assessment, RestartActivities } from '../activities/restart/index.js';
import type { Status } from '../model/status.js';
import { restartSignal, type RestartInput } from './contract.js';
import { Controls } from './controls.js';
import { BRIEF, HEARTBEATING, LOCAL } from './options.js';

const { assess } = proxyLocalActivities<RestartActivities>(LOCAL);
const { advance } = proxyActivities<RestartActivities>({
  ...HEARTBEATING,
  summary: 'Replace a batch and check its health',
});
const { requestRestart, recordCancel, forgetFlapping } = proxyActivities<RestartActivities>(BRIEF);

/** Replaces the stale pods of one workload, a health-checked batch at a time. */
export function restart(input: RestartInput): Promise<Status> {
  const { workload } = input;
  const subject = { target: `${workload.kind.toLowerCase()}/${workload.name}`, namespace: workload.namespace };
  // What people ask for goes on the workload's record, in the order asked, so that it outlasts this workflow.
  const errands: (() => Promise<void>)[] = [];
  const controls: Controls = new Controls(subject, input.carried, (control) => {
    if (control === 'cancel') errands.push(() => recordCancel(workload));
    if (control === 'resume' && controls.status.reason === 'Flapping') errands.push(() => forgetFlapping(workload));
  });
  setHandler(restartSignal, (request?: { id?: unknown; yolo?: unknown }) => {
    const id = typeof request?.id === 'string' ? request.id : String(Date.now());
    errands.push(() => requestRestart(workload, id));
    controls.obey(request?.yolo === true ? 'yolo' : 'resume');
    controls.show({ reason: 'Starting', message: 'A restart was requested.' });
  });

  return controls.run(async () => {
    let { memory } = input;
    let known: Assessment | undefined;
    for (;;) {
      if (controls.takeSignals()) known = undefined;
      for (let errand; (errand = errands.shift());) await errand();
      controls.cancelled = false;
      const carried = controls.handOver();
      if (carried) await continueAsNew<typeof restart>({ ...input, carried, memory });

      const { rushed, paused } = controls;
      const assessment = known ?? (await assess({ workload, memory, rushed, paused }));
      known = undefined;
      memory = assessment.memory ?? memory;
      // A look that a signal has overtaken is no ground for ending, nor for acting if a person sent the signal.
      const overruled = errands.length > 0 || controls.paused !== paused || controls.rushed !== rushed;
      if (overruled || (controls.stirred && assessment.next === 'finish')) continue;
      controls.show(assessment.state, assessment.progress);

      // Nothing is awaited between the check for signals above and this return, so none can be lost.
      if (assessment.next === 'finish') return;
      if (assessment.next === 'wait') await controls.nap();
      else
        known = await controls.interruptibly(() =>
          advance({ workload, memory, rushed, paused }, assessment.next === 'act'),
        );
      memory = known?.memory ?? memory;
    }
  });
}
