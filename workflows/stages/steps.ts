import { continueAsNew, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { StagesActivities, StagesSummary } from '../../activities/stages/index.js';
import type { ControlRequest } from '../../model/status/control.js';
import { workflowPath } from '../../model/status/notification.js';
import { isStageWait, type Part, type Status } from '../../model/status/status.js';
import { count, escapeMarkdown } from '../../model/text.js';
import { CHANGE, RESTART, workflowId, type StagedChangeInput } from '../contract.js';
import { isHistoryLong } from '../controls.js';
import { Inbox } from '../inbox.js';
import { BRIEF, LOCAL } from '../options.js';
import { StatusView } from '../status-view.js';
import { labelledActivities, summaryOf } from '../timeline.js';

/** The last survey may have gone by a cache that had yet to hear of its news. */
const LOOK_AGAIN = 15_000;

function titled(title: string): StagesActivities {
  return proxyLocalActivities<StagesActivities>({ ...LOCAL, summary: summaryOf(title) });
}

/** The steps of a staged change. Its state is in its StagedChange. */
export class StagedSteps {
  private readonly view: StatusView;
  private readonly inbox: Inbox<ControlRequest & { at: number }>;

  constructor(private readonly input: StagedChangeInput) {
    this.view = new StatusView({ target: input.source, namespace: '' }, input.carried);
    this.inbox = new Inbox([]);
    this.inbox.listen((request) => {
      // A yolo and a skip are for one namespace.
      if (request.control !== 'yolo' && request.control !== 'skip') this.inbox.add({ ...request, at: Date.now() });
    });
  }

  get hasNews(): boolean {
    return this.inbox.hasNews;
  }

  /** Nothing comes back once its StagedChange has been deleted. */
  async survey(): Promise<StagesSummary | undefined> {
    const { input, inbox, view } = this;
    const requests = inbox.open();
    if (requests.length > 0) await titled('Store the request').storeStagedRequests(input.name, requests);
    else if (isHistoryLong()) await continueAsNew({ ...input, carried: view.shown });
    inbox.acknowledge(requests);

    const summary = await titled('Survey the namespaces').surveyStages(input.name);
    if (summary) this.show(summary.status);
    else view.show({ reason: 'Superseded', message: 'Its StagedChange was deleted.' });
    return summary;
  }

  async tellOf({ event, key }: NonNullable<StagesSummary['news']>): Promise<void> {
    await this.view.notify(this.input.cluster, event);
    await titled('Note that the webhooks are told').noteTold(this.input.name, key);
  }

  /** Not a local activity, since Temporal's UI shows no title for those. */
  release(stage: string): Promise<void> {
    const step = labelledActivities<StagesActivities>(BRIEF);
    return step(`Release the stage ${stage}`).releaseStage(this.input.name, stage);
  }

  waitFor({ status: { phase, reason, stages = [] }, timeout = Infinity }: StagesSummary): Promise<void> {
    const stage = stages.find(({ progress }) => progress.done < progress.total);
    const extent = stage && `, ${stage.progress.done} of ${count(stage.progress.total, 'namespace')} done`;
    const title = `${stage ? `Stage ${stage.name}: ` : ''}${phase} (${reason})${extent ?? ''}`;
    return this.inbox.wait(
      title,
      Math.min(timeout, phase === 'Pending' || phase === 'Rolling' ? LOOK_AGAIN : Infinity),
    );
  }

  finish(): Status {
    return this.view.close();
  }

  private show(status: Status): void {
    const { stages = [], workloads = [] } = status;
    const sections = stages.map(({ name, progress: { done, total } }) =>
      [
        `**Stage ${escapeMarkdown(name)}**: ${done} of ${count(total, 'namespace')} done\n`,
        ...workloads.filter(({ stage }) => stage === name).map((part) => this.lineOf(part)),
      ].join('\n'),
    );
    Object.assign(this.view.status, { stages, workloads });
    this.view.explain(status);
    this.view.show(status, status.progress, sections.join('\n\n'));
  }

  /** A workload that waits for its stage may have no workflow to link to. */
  private lineOf({ target, namespace = '', phase, reason }: Part): string {
    const link = (text: string, type: string, subject: string): string => {
      const [kind = '', name = ''] = subject.split('/');
      const id = workflowId(type, this.input.cluster, { namespace, kind, name });
      const label = escapeMarkdown(text);
      return isStageWait(reason) ? label : `[${label}](${workflowPath(workflowInfo().namespace, id)})`;
    };
    return `- ${link(namespace, CHANGE, this.input.source)}, ${link(target, RESTART, target)}: ${phase} (${reason})`;
  }
}
