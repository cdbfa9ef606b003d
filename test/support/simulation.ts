import { afterStep } from '../../model/restart/wait.js';
import { newsAt } from '../../model/restart/facts.js';
import { queuedAtOf } from '../../model/restart/record/record.js';
import { expect } from 'expect';
import { nextReading } from '../../model/restart/health/readings.js';
import { recordWithReading } from '../../model/restart/health/readings.js';
import { readingOf } from '../../model/checks/readings.js';
import { canaryStatusOf } from '../../model/source/trial.js';
import { baseline } from '../../model/source/history.js';
import { recordChange } from '../../model/source/pinning.js';
import { hasRestarted, repin } from '../../model/source/rereading.js';
import { mergePolicy } from '../../model/policy/policy.js';
import { judgeCanary } from '../../model/change/canary.js';
import { isGoingBack } from '../../model/restart/classify.js';
import { decide } from '../../model/restart/decide.js';
import { withPastRollout } from '../../model/restart/record/past-rollouts.js';
import { blankRecord, isOpen } from '../../model/restart/record/record.js';
import { describeRefusal, withRefusal } from '../../model/restart/strategies/refusal.js';
import { withRequest } from '../../model/restart/record/requests.js';
import { passesBudgets } from '../../model/restart/strategies/denials.js';
import { displacedBy, podsToPutBack } from '../../model/restart/strategies/put-back.js';
import { isSurgeStuck, purposeOfSurge } from '../../model/restart/strategies/surge.js';
import { rolloutState } from '../../model/restart/state.js';
import { podsOf, wait } from '../../model/restart/step.js';
import { judgeWorkload } from '../../model/inspect/assessment.js';
import { needsRollout } from '../../model/restart/facts.js';
import { aPod, aWorkload, contentOf, digester } from './model.js';

const ONE_KEY = {
  container: { envFrom: [], env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'web', key: 'a' } } }] },
};
const timing = { debounce: 0, healthTimeout: 20_000, minReady: 0, flapWindow: 60_000 };

/**
 * A cluster in miniature around the real rules. It knows what each pod started with and what people asked for,
 * which the rules do not. Its workflow runs only when its timer fires, or the leader's filter finds news.
 */
export class Simulation {
  now = 1_000_000;
  data = { a: '1', b: '1' };
  pods = [];
  /** Pods that have been taken, and have yet to stop. */
  terminating = [];
  made = 0;
  room = Infinity;
  runs = 0;
  wakeups = 0;
  reasons = new Set();
  hasRun = new Set();
  /** By control, the config that the person saw when they asked. */
  asked = {};

  constructor({ replicas, readsAll = true, canary = false, checks = [], kind = 'ReplicaSet' }) {
    // Every controller but a ReplicaSet waits for a terminating pod before it replaces it.
    this.waitsForOldPods = kind === 'DaemonSet';
    this.surges = kind === 'Deployment';
    this.kind = this.surges ? 'ReplicaSet' : kind;
    this.options = readsAll ? {} : ONE_KEY;
    this.read = (data) => (readsAll ? `${data.a} ${data.b}` : data.a);
    this.policy = { ...mergePolicy([], 'own'), canary, canarySoak: 2000, checks };
    this.history = baseline('shop', 'configmap/web', digester.keyId, contentOf(this.data));
    this.record = blankRecord(aWorkload());
    this.scale(replicas);
    this.start();
  }

  get serving() {
    return this.pods.filter((pod) => pod.readySince !== undefined).length;
  }

  play(events) {
    for (const [action, ...args] of events) {
      this.now += 2000;
      for (const pod of this.pods) if (pod.readySince !== undefined && !this.isSound(pod)) this.crash(pod);
      this[action](...args);
    }
  }

  scale(replicas) {
    this.replicas = replicas;
    this.replace();
  }

  /** A pod reads its config when it gets a node. */
  replace() {
    const own = () => this.pods.filter(({ release }) => !release);
    // A ReplicaSet deletes its unready pods first, and then its cheapest.
    const worth = (pod) => (this.surges ? Number(pod.readySince !== undefined) * 2 - Number(pod.isCheap === true) : 0);
    const surplus = own()
      .sort((a, b) => worth(b) - worth(a))
      .slice(this.replicas);
    this.pods = this.pods.filter((pod) => !surplus.includes(pod));
    this.template ??= aPod('web', this.options, { owner: { apiVersion: 'apps/v1', kind: this.kind, name: 'web' } });
    while (own().length + (this.waitsForOldPods ? this.terminating.length : 0) < this.replicas) {
      const name = `web-${this.made++}`;
      this.pods.push({ ...this.template, name, uid: name, createdAt: this.now, node: undefined, phase: 'Pending' });
    }
    for (const pod of this.pods)
      if (!pod.node && this.pods.filter(({ node }) => node).length < this.room)
        Object.assign(pod, { node: 'node', phase: 'Running', startedOn: this.read(this.data) });
  }

  /** A container that has crashed reads its config again. On `crash` it is Ready for a moment, from its second run on. */
  start() {
    for (const pod of this.pods.filter(({ node, readySince }) => node && readySince === undefined)) {
      const [container] = pod.containers;
      if (container.waiting) {
        pod.containers = [{ ...container, waiting: undefined, restarts: container.restarts + 1, startedAt: this.now }];
        pod.startedOn = this.read(this.data);
        this.history = repin(this.history, [{ pod, reads: pod.reads }], 0);
      }
      if (pod.startedOn.includes('crash') && !container.waiting) this.crash(pod);
      else if (!pod.startedOn.includes('bad')) pod.readySince = this.now;
      if (this.isSound(pod)) this.hasRun.add(pod.startedOn);
    }
  }

  crash(pod) {
    const [container] = pod.containers;
    const { startedAt = this.now } = container;
    pod.readySince = undefined;
    pod.containers = [
      { ...container, waiting: 'CrashLoopBackOff', startedAt, lastRun: { startedAt, finishedAt: this.now } },
    ];
  }

  /** From now on, a pod that is taken lingers within its grace period, is stuck past it, or is on a node that dies. */
  setShutdown(shutdown) {
    this.shutdown = shutdown;
  }

  finishShutdowns() {
    this.terminating = [];
  }

  isSound({ readySince, startedOn }) {
    return readySince !== undefined && !startedOn.includes('crash');
  }

  fail(index) {
    if (this.pods[index]) this.pods[index].readySince = undefined;
  }

  setRoom(pods) {
    this.room = pods;
  }

  setBudget(minAvailable) {
    this.minAvailable = minAvailable;
  }

  edit(key, value) {
    this.data = { ...this.data, [key]: value };
    const consumers = this.pods.map((pod) => ({ pod, reads: pod.reads }));
    this.history = recordChange(this.history, { content: contentOf(this.data), writtenAt: this.now }, consumers);
  }

  /** The workflow is lost and started again: only the cluster remembers. */
  terminate() {
    this.runs++;
    if (isOpen(this.record)) this.plan();
  }

  signal(control) {
    if (!isOpen(this.record)) return;
    const state = this.state();
    this.record = withRequest(state, { control, revision: this.record.status.revision });
    const isMoot = (control === 'cancel' || control === 'yolo') && this.shown !== this.read(this.data);
    if (!isMoot) this.asked = { ...this.asked, pause: undefined, [control]: this.shown };
    this.plan();
  }

  /** The part of the leader, of Temporal's timers and of the change. */
  turn() {
    if (this.policy.canary && this.history.pins.length > 0 && !canaryStatusOf(this.history).passed) this.judgeCanary();
    for (let left = 4, state = this.state(); left > 0 && needsRollout(state); left--, state = this.state()) {
      if (queuedAtOf(this.record) !== undefined && !this.record.admitted)
        this.record = { ...this.record, admitted: true };
      else if (newsAt(state) <= this.now || this.until <= this.now) this.plan();
      else return this.expectNothingMissed(state);
    }
  }

  /** A workflow that sleeps would find nothing to do, and no other phase, if it looked. Progress is shown in a while. */
  expectNothingMissed(state) {
    const { action, reason } = decide(state);
    const { status } = this.record;
    expect(`${status.reason} but would ${action.do}`).not.toMatch(/would (evict|release|delete|finish)/);
    if (newsAt(state) === Infinity) expect(reason).toBe(status.reason);
  }

  judgeCanary() {
    const before = canaryStatusOf(this.history).proven;
    const trial = judgeCanary(this.history, [this.state()]);
    if (trial.proven.length > before.length) expect(this.hasEvidence).toBe(true);
    this.history = { ...this.history, trial };
  }

  /** What a pipeline would be told. */
  wait() {
    const { outcome, skipped } = judgeWorkload(this.state(), 'configmap/web');
    if (outcome === 'current' && !skipped) expect(this.hasEvidence).toBe(true);
    return outcome;
  }

  state(run) {
    const { history, record, now, policy, minAvailable } = this;
    const pods = [...this.pods, ...this.terminating];
    const sources = [
      {
        id: 'configmap/web',
        source: { content: history.content, keyId: history.keyId, annotations: this.source },
        history: { ...history, sourceVersion: '' },
      },
    ];
    this.workload ??= this.surges
      ? { ...aWorkload(this.options, 'Deployment'), updates: 'RollingUpdate', observed: true }
      : aWorkload(this.options);
    const workload = { ...this.workload, desired: this.replicas, ...this.overrides };
    const budget = { name: 'web', selector: [], allowed: Math.max(0, this.serving - minAvailable), terms: '' };
    const budgets = minAvailable === undefined ? [] : [budget];
    const rest = { deadNodes: new Set(['dead']), namespaceAnnotations: this.namespace ?? {}, order: this.order ?? {} };
    return rolloutState({ workload, pods, sources, policy, record, budgets, ...rest }, { now, timing, run });
  }

  get hasEvidence() {
    return this.pods.some((pod) => this.isSound(pod) && pod.startedOn === this.read(this.data));
  }

  /** The workflow's part. */
  plan() {
    this.wakeups++;
    if (this.putBack()) return this.plan();
    const state = this.state(`run-${this.runs}`);
    const step = decide(state);
    const config = (this.shown = this.read(this.data));
    const heedsBudget = step.action.do === 'evict' && !passesBudgets(state);
    let spare = heedsBudget ? (state.budgets[0]?.allowed ?? Infinity) : Infinity;
    const wanted = podsOf(step.action);
    const taken = wanted.filter((pod) => pod.readySince === undefined || spare-- > 0);
    let after = afterStep(state, taken.length > 0 ? { ...step, action: { ...step.action, pods: taken } } : step);
    if (wanted.length > 0 && taken.length === 0) {
      const answer = describeRefusal(state, { pod: wanted[0], reason: 'DisruptionBudget', detail: '' });
      after = afterStep(withRefusal(state, step.action, answer), wait(answer.reason, answer.message));
    }
    this.record = withPastRollout(this.record, after.record);
    // A yolo is followed by another look at once.
    this.until = step.action.do === 'delete' ? this.now : after.wait.until;
    this.reasons.add(this.record.status?.reason);
    // Promise 9: a request is for the config that the person saw, and a pause for the rollout.
    for (const control of ['cancel', 'yolo']) if (this.asked[control] !== config) this.asked[control] = undefined;
    if (step.reason === 'CancelRequested') expect(this.asked.cancel).toBe(config);
    if (step.action.do === 'finish') this.asked = {};
    // Promise 6: success rests on a healthy pod that read this very content.
    if (step.reason === 'Restarted' && state.record.active) expect(this.hasEvidence).toBe(true);
    if (step.action.do === 'release') this.release(taken, state);
    else if (taken.length > 0) this.take(taken, step, state);
    const { check, at } = nextReading(state, step) ?? {};
    if (at <= this.now) this.readCheck(check);
  }

  release(pods, state) {
    expect([this.asked.pause, this.asked.cancel]).toEqual([undefined, undefined]);
    for (const pod of pods) pod.release = { purpose: purposeOfSurge(state), replicaSet: { name: 'web' } };
    this.reasons.add('a release');
  }

  putBack() {
    const state = this.state(`run-${this.runs}`);
    const pods = podsToPutBack(state);
    if (isSurgeStuck(state)) this.record = { ...this.record, surgeFailed: state.revision };
    if (pods.length === 0) return false;
    for (const pod of displacedBy(state, pods)) pod.isCheap = true;
    for (const pod of pods) pod.release = undefined;
    this.reasons.add('a put-back');
    return true;
  }

  /** A pod that started on `errors` is Ready, and out of bounds. */
  readCheck(check) {
    const state = this.state(`run-${this.runs}`);
    const values = state.analysis.newPods.map(({ startedOn }) => (startedOn.includes('errors') ? 0.5 : 0));
    const reading = readingOf(check, this.isPrometheusDown ? { problem: 'it is down' } : { values }, this.now);
    this.record = recordWithReading(state, check.id, reading);
    this.plan();
  }

  setPrometheusDown(isDown) {
    this.isPrometheusDown = isDown;
  }

  take(pods, { action }, state) {
    const { causes } = state;
    const servedBefore = this.serving;
    this.pods = this.pods.filter((pod) => !pods.includes(pod));
    const node = this.shutdown === 'dead' ? 'dead' : 'node';
    const deleteBy = this.now + (this.shutdown === 'slow' ? 3_600_000 : 0);
    if (this.shutdown) this.terminating.push(...pods.map((pod) => ({ ...pod, node, deleteBy })));
    expect([this.asked.pause, this.asked.cancel]).toEqual([undefined, undefined]);
    // Promise 1: only a pod whose config has changed. Its replacement starts on the new one, so that is once.
    // One that restarted close to an edit is in doubt.
    for (const pod of pods.filter((one) => !hasRestarted(one))) expect(pod.startedOn).not.toBe(this.shown);
    if (action.do === 'delete') return expect(this.asked.yolo).toBe(this.shown);
    // Promise 11: a Deployment gives up no sound pod for a config that no pod has run.
    if (this.surges && this.policy.canary && !this.hasRun.has(this.shown))
      expect(pods.filter((pod) => this.isSound(pod)).map(({ name }) => name)).toEqual([]);
    // Promise 3: never below half by our doing, and by no more than one pod before a canary has passed.
    if (this.replicas > 1)
      expect(this.serving).toBeGreaterThanOrEqual(Math.min(servedBefore, Math.ceil(this.replicas / 2)));
    if (this.policy.canary && causes.length > 0 && !canaryStatusOf(this.history).passed && !isGoingBack(state))
      expect(servedBefore - this.serving).toBeLessThanOrEqual(1);
  }
}
