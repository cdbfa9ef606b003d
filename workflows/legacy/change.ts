import {
  continueAsNew,
  getExternalWorkflowHandle,
  patched,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { ChangeSurvey, LegacyActivities } from '../../activities/legacy/index.js';
import type { Member } from '../../model/change/members.js';
import { workflowPath } from '../../model/status/notification.js';
import { isOver, phaseOf, type Status } from '../../model/status/status.js';
import { escapeMarkdown } from '../../model/text.js';
import { joinSignal, RESTART, workflowId, type ChangeInput, type Control } from '../contract.js';
import { BRIEF, LOCAL } from '../options.js';
import { Controls } from './controls.js';

const { surveyChange } = proxyLocalActivities<LegacyActivities>(LOCAL);
const { findRunning } = proxyActivities<LegacyActivities>(BRIEF);

/** Temporal limits how many signals a workflow may have under way. */
const SIGNALS_AT_ONCE = 100;

/** The change of 0.1.0. It is here to replay the runs that began then, and hands each over at its next turn. */
export function change(input: ChangeInput): Promise<Status> {
  const { cluster, namespace } = input;
  const idOf = ({ kind, name }: Member): string => workflowId(RESTART, cluster, { namespace, kind, name });
  const members = new Map(input.members?.map((member) => [idOf(member), member]));
  const orders: { control: Control; ids: string[] }[] = [];
  const controls: Controls = new Controls({ target: input.source, namespace }, input.carried, (control) =>
    orders.push({ control, ids: [...members.keys()] }),
  );
  setHandler(joinSignal, (joining) => {
    if (!Array.isArray(joining)) return;
    for (const member of joining) members.set(idOf(member), member);
    if (controls.paused) orders.push({ control: 'pause', ids: joining.map(idOf) });
    controls.stir();
  });

  function show({ state, done, parts }: ChangeSurvey): void {
    const links = parts.map(({ target, phase, reason }) => {
      const [kind = '', name = ''] = target.split('/');
      return `- [${escapeMarkdown(target)}](${workflowPath(workflowInfo().namespace, idOf({ kind, name }))}): ${phase} (${reason})`;
    });
    controls.status.workloads = parts;
    controls.show(state, { done, total: members.size }, links.join('\n'));
  }

  return controls.run(async () => {
    for (let witness: string | undefined; ;) {
      controls.takeSignals();
      for (let order; (order = orders.shift());) await passOn(order.control, order.ids);
      const carried = controls.handOver(patched('leave-legacy') || undefined);
      if (carried) await continueAsNew<typeof change>({ ...input, carried, members: [...members.values()] });

      const survey = await surveyChange(namespace, [...members.values()], false);
      if (!isOver(phaseOf(survey.state.reason))) show(survey);
      if (survey.isQuiet) {
        // Records trail their workflows, so Temporal has the last word. One that runs is enough to go on waiting.
        const ids = [...members.keys()];
        let watched = await findRunning([{ id: witness ?? ids[0] ?? '' }]);
        if (watched.length === 0 && ids.length > 1) watched = await findRunning(ids.map((id) => ({ id })));
        [witness] = watched;
        const ending = watched.length === 0 ? await surveyChange(namespace, [...members.values()], true) : undefined;
        if (ending?.isQuiet && !controls.stirred) return show(ending);
      }
      await (survey.done === members.size ? controls.sleep(500) : controls.nap());
    }
  });
}

async function passOn(control: Control, ids: string[]): Promise<void> {
  for (let from = 0; from < ids.length; from += SIGNALS_AT_ONCE) {
    // One that has ended needs no signal.
    await Promise.allSettled(
      ids.slice(from, from + SIGNALS_AT_ONCE).map((id) => getExternalWorkflowHandle(id).signal(control)),
    );
  }
}
