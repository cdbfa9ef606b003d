import { CancellationScope } from '@temporalio/workflow';
import { isOver, type Status } from '../../model/status/status.js';
import type { StagedChangeInput } from '../contract.js';
import { StagedSteps } from './steps.js';

/** One edit across many namespaces, a stage at a time. Each of those tries it on a canary, rolls it out and bakes it. */
export function stagedChange(input: StagedChangeInput): Promise<Status> {
  const steps = new StagedSteps(input);
  return CancellationScope.nonCancellable(async () => {
    // The survey writes the first failure down, which stops every namespace.
    for (let survey = await steps.survey(); survey; survey = await steps.survey()) {
      if (survey.news) await steps.tellOf(survey.news);
      if (survey.next)
        await steps.release(survey.next); // "Release the stage eu"
      else if (!isOver(survey.status.phase))
        await steps.waitFor(survey); // "Stage eu: Rolling, 3 of 12 namespaces"
      else if (!steps.hasNews) break;
    }
    return steps.finish();
  });
}
