import { expect } from 'expect';
import { eventually } from './process.js';

const STEPS = [
  'activityTaskScheduledEventAttributes',
  'timerStartedEventAttributes',
  'startChildWorkflowExecutionInitiatedEventAttributes',
];

/** A workflow of any kind, as the typed client shows it. */
export class Rollout {
  constructor(space, id) {
    Object.assign(this, { space, id });
  }

  status() {
    return this.space.client.status(this.id);
  }

  /** Waits until the rollout gives one of these reasons, and returns its status. */
  reaches(...reasons) {
    return eventually(async () => {
      const status = await this.status();
      expect(`${status.reason}: ${status.message}`).toMatch(new RegExp(`^(${reasons.join('|')}):`));
      return status;
    });
  }

  /** The labels of its activities, timers and children, without repeats in a row. */
  async timeline() {
    const { events } = await this.space.world.temporal.workflow.getHandle(this.id).fetchHistory();
    const labels = events
      .filter((event) => STEPS.some((attributes) => event[attributes]))
      .map(({ userMetadata }) => (userMetadata?.summary ? JSON.parse(userMetadata.summary.data) : 'no label'));
    return labels.filter((label, index) => label !== labels[index - 1]);
  }

  /** The labels of the waits that ended by their own timers. */
  async firedTimers() {
    const { events } = await this.workflow.fetchHistory();
    return events
      .flatMap((event) => event.timerFiredEventAttributes ?? [])
      .map(({ startedEventId }) => JSON.parse(events[Number(startedEventId) - 1].userMetadata.summary.data));
  }

  signal(name) {
    return this.space.client.signal(this.id, name);
  }

  /** Temporal's own handle on the latest run. It takes signals while no worker runs. */
  get workflow() {
    return this.space.world.temporal.workflow.getHandle(this.id);
  }

  async runId() {
    return (await this.workflow.describe()).runId;
  }

  /** Waits until a later run has taken the place of this one. */
  succeeds(runId) {
    return eventually(async () => expect(await this.runId()).not.toBe(runId));
  }
}
