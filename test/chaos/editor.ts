import { expect } from 'expect';
import { eventually, sleep } from '../support/process.js';
import { Observer } from './observer.js';
import { BAD_VALUES, Users } from './users.js';

const TIMEOUT = 300_000;
const UNDONE = 'autoapply.io/undone';
/** Longer than restarts of the control plane keep a pod from starting, for then a halt would be right too. */
const PATIENCE = { 'autoapply.io/health-timeout': '60s', 'autoapply.io/debounce': '3s' };

/** How often each is drawn. */
export const STORIES = { goodEdit: 2, badEdit: 2, badEditAmidOthers: 3, badEditAndFix: 4, badEditThatComesBack: 2 };

/**
 * Someone who edits one source that has `rollback: Auto`, in a namespace of their own. Nothing else troubles its
 * workloads, so each story has one right ending, whatever faults strike meanwhile.
 */
export class Editor {
  undos = 0;

  static async start(world, { dice, proxy, faults, violations }) {
    const space = await world.space({ annotations: { 'autoapply.io/rollback': 'Auto' } });
    const users = new Users(space, dice, 2);
    const observer = new Observer(users, proxy, violations);
    await users.deploy(PATIENCE);
    await observer.awaitCalm(TIMEOUT);
    return Object.assign(new Editor(), { space, dice, proxy, faults, users, observer, source: users.sources[0] });
  }

  awaitBaseline() {
    return eventually(async () => {
      expect(await this.space.client.revisions(`configmap/${this.source.name}`)).toMatchObject([{ lastGood: true }]);
    });
  }

  /** Like a pipeline, it goes on to its next edit once `wait` has passed the last. */
  async tell(story = this.dice.weighted(STORIES)) {
    this.source.editedAt = Infinity;
    await this[story]();
    await this.observer.awaitCalm(TIMEOUT, this.faults);
    const { outcome, message } = await this.wait();
    if (outcome !== 'current') this.observer.report('work resumes', `after ${story}: ${message}`);
    await this.judge(story);
    this.source.editedAt = Date.now();
  }

  goodEdit() {
    return this.keep({ v: this.users.newValue() });
  }

  async badEdit() {
    await this.awaitUndo(await this.breakConfig());
  }

  /** There can be more of the others than revisions are kept. */
  async badEditAmidOthers(others = this.dice.between(1, 6), value = undefined) {
    const edit = await this.breakConfig(value);
    // Edits that are found together count as one, which is a documented limit.
    await this.faults.outlast(async () => {
      const isOver = (await this.live()).data.v !== edit.data.v;
      expect(isOver || (await this.users.areRecorded(this.source, [edit.data.v]))[0]).toBe(true);
    }, TIMEOUT);
    for (let n = 0; n < others; n++) await this.keep({ unread: this.users.newValue() }).then(() => sleep(300));
    await this.awaitUndo(edit);
  }

  /** The fix comes at some moment, or else at the worst: when a worker fetches the snapshot that it will restore. */
  async badEditAndFix() {
    await this.breakConfig();
    let listener;
    const aboutToUndo = new Promise((resolve) => {
      listener = ({ method, path }) =>
        method === 'GET' && path.includes(`/${this.space.name}/configmaps/rollkeeper-snapshot-`) && resolve();
    });
    this.proxy.listeners.add(listener);
    await Promise.race([aboutToUndo, sleep(this.dice.between(2000, 45_000), undefined, { ref: false })]);
    this.proxy.listeners.delete(listener);
    await this.keep({ v: this.users.newValue(), attempt: this.users.newValue() });
  }

  /** As with GitOps: the edit is applied again, and later reverted where it came from. */
  async badEditThatComesBack() {
    const { observer, source } = this;
    const edit = await this.breakConfig();
    if (!(await this.awaitUndo(edit))) return;
    await observer.awaitCalm(TIMEOUT, this.faults);
    await this.wait();
    const { removals } = observer.tally;
    await this.write(edit.data);
    const { message } = await this.wait();
    const [taken, { data }] = [observer.tally.removals - removals, await this.live()];
    if (taken > 0 || data.v !== edit.data.v || !message.includes('KnownBad'))
      observer.report('no fight', `content that came back cost ${taken} pods, and v is ${data.v}. ${message}`);
    await this.write({ attempt: null, ...source.data });
  }

  /** `attempt` makes the content new, and so not known as bad. */
  breakConfig(v = this.dice.pick(BAD_VALUES)) {
    return this.write({ v, attempt: this.users.newValue() });
  }

  /** An edit that has to last. */
  keep(changes) {
    Object.assign(this.source.data, changes);
    return this.write(changes);
  }

  async awaitUndo(edit) {
    const markOf = ({ metadata }) => metadata.annotations?.[UNDONE];
    const isMade = async () => expect(markOf(await this.live())).not.toBe(markOf(edit));
    await this.faults.outlast(isMade, TIMEOUT).then(
      () => this.undos++,
      () => undefined,
    );
    return this.judge(`the undo of ${edit.data.v}`);
  }

  /** The source must hold every good edit, and nothing else. */
  async judge(occasion) {
    const { data } = await this.live();
    const wrong = Object.keys({ ...data, ...this.source.data }).filter((key) => data[key] !== this.source.data[key]);
    for (const key of wrong) {
      const promise = BAD_VALUES.includes(data[key]) ? 'no bad edit stays' : 'no good edit lost';
      const detail = `${key} is ${data[key]} and should be ${this.source.data[key]}`;
      this.observer.report(promise, `after ${occasion} in ${this.space.name}, ${detail}`);
    }
    return wrong.length === 0;
  }

  /** `wait` fails if the cluster is away when it starts, and a pipeline then runs it again. */
  async wait() {
    for (const deadline = Date.now() + TIMEOUT; ; await sleep(1000)) {
      try {
        return await this.space.client.wait(`configmap/${this.source.name}`, { timeout: TIMEOUT });
      } catch (error) {
        if (!error.isTransient || Date.now() > deadline) throw error;
      }
    }
  }

  write(data) {
    return eventually(() => this.space.patch('v1', 'ConfigMap', this.source.name, { data }));
  }

  live() {
    return eventually(() => this.space.get('v1', 'ConfigMap', this.source.name));
  }
}
