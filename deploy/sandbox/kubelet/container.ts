import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Container } from '@kubernetes/client-node';
import { MINUTE, SECOND } from '../../../model/duration.js';
import { formatTime } from '../../../model/text.js';
import { mountedFiles, readVariables, type Fetch, type File } from './config.js';

/** What a test can make an app do, whatever its config says. */
export type Health = 'ready' | 'unready' | 'crashing';

/** What a container needs of its pod. */
export interface Host {
  fetch: Fetch;
  volumes: ReadonlyMap<string, File[]>;
  /** Tells the API server of the pod's state. */
  report(): Promise<void>;
  syncVolumes(): Promise<unknown>;
  readyAfter: number;
  backOff: number;
  /** Aborts when the pod is to start nothing more. */
  signal: AbortSignal;
}

/** A service runs until it is stopped, a job ends when a service would get ready, and an init container at once. */
export type Role = 'service' | 'job' | 'init';

interface State {
  waiting?: { reason: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; startedAt?: string; finishedAt?: string };
}

const CRASH_AFTER = 100;
const CRASH_LATER_AFTER = 3 * SECOND;
const LONGEST_BACK_OFF = 5 * MINUTE;
const RETRY_AFTER = 300;

/**
 * A container with a pretend app, which reads its config at each start. The value `broken` fails its readiness
 * probe, `crash` makes it exit at once, and `crash-later` three seconds after it got ready.
 */
export class Container {
  state: State;
  ready = false;
  /** What it read at its latest start. */
  read: File[] = [];
  private lastState: State = {};
  private starts = 0;
  private forced?: Health;
  /** A `subPath` is bound at the start, and does not follow its volume. */
  private bound: File[] = [];
  private interruption = new AbortController();

  constructor(
    readonly spec: V1Container,
    readonly role: Role,
    private readonly host: Host,
    waitingFor: string,
  ) {
    this.state = { waiting: { reason: waitingFor } };
    host.signal.addEventListener('abort', () => this.interruption.abort());
  }

  get hasStarted(): boolean {
    return this.starts > 0;
  }

  get files(): File[] {
    return [...mountedFiles(this.spec, this.host.volumes, 'volume'), ...this.bound];
  }

  get status(): object {
    const { spec, ready, state, lastState, starts } = this;
    const [restartCount, started] = [Math.max(0, starts - 1), state.running !== undefined];
    return { name: spec.name, image: spec.image, imageID: '', ready, started, restartCount, state, lastState };
  }

  /** Runs it until it ends for good. As on a real kubelet, the first restart has no back-off. */
  async run(restartPolicy: string): Promise<void> {
    for (let backOff = 0; ; backOff = Math.min(backOff * 2 || this.host.backOff, LONGEST_BACK_OFF)) {
      await this.start();
      // An exit has a real kubelet renew the pod's files, which a restart with no back-off may be too early to see.
      const [exitCode] = await Promise.all([this.live(), this.starts === 2 && this.host.syncVolumes()]);
      this.exit(exitCode);
      await this.host.report();
      if (restartPolicy === 'Never' || (exitCode === 0 && this.role !== 'service')) return;
      if (backOff > 0) await this.backOff(backOff);
    }
  }

  /** Ends the present run, as when its process is killed. */
  kill(): void {
    if (this.state.running) this.interruption.abort();
  }

  force(health: Health): void {
    this.forced = health;
    if (health === 'crashing') this.kill();
    else if (this.state.running) this.ready = health === 'ready';
    else this.interruption.abort();
  }

  /** Its pod is going. One that waits is given its last exit as its state, or an unknown one if it never ran. */
  stop(): void {
    if (this.state.running) this.exit(0);
    if (!this.state.waiting) return;
    this.state = this.hasStarted ? this.lastState : { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
    this.lastState = {};
  }

  private exit(exitCode: number): void {
    const { startedAt } = this.state.running ?? {};
    const reason = exitCode === 0 ? 'Completed' : 'Error';
    this.enter({ terminated: { exitCode, reason, startedAt, finishedAt: formatTime(Date.now()) } });
    this.ready = this.role === 'init' && exitCode === 0;
  }

  /** A real kubelet reports the back-off when it next looks at the pod. With no probe to prompt it, that is late. */
  private async backOff(time: number): Promise<void> {
    const unreported = this.spec.readinessProbe ? 0 : this.host.backOff * 0.9;
    if (unreported > 0 && !(await this.pause(unreported))) return;
    this.enter({ waiting: { reason: 'CrashLoopBackOff' } });
    await Promise.all([this.pause(time - unreported), this.host.syncVolumes()]);
  }

  private async start(): Promise<void> {
    let variables: File[] | undefined;
    while (!(variables = await readVariables(this.spec, this.host.fetch))) {
      this.enter({ waiting: { reason: 'CreateContainerConfigError' } });
      await this.pause(RETRY_AFTER);
    }
    this.host.signal.throwIfAborted();
    this.bound = mountedFiles(this.spec, this.host.volumes, 'subPath');
    this.read = [...variables, ...this.files];
    this.starts++;
    this.enter({ running: { startedAt: formatTime(Date.now()) } });
    this.ready = this.role !== 'init' && !this.spec.readinessProbe;
  }

  /** Plays the app, and returns its exit code. */
  private async live(): Promise<number> {
    const has = (value: string): boolean => !this.forced && this.read.some((one) => one.value === value);
    const crashes = this.forced === 'crashing' || has('crash');
    const startUp = crashes ? CRASH_AFTER : this.role === 'init' ? 0 : this.host.readyAfter;
    if (!(await this.pause(startUp)) || crashes) return 1;
    if (this.role !== 'service') return Number(this.role === 'job' && has('broken'));
    this.ready = this.forced !== 'unready' && (!has('broken') || !this.spec.readinessProbe);
    await this.pause(has('crash-later') ? CRASH_LATER_AFTER : Infinity);
    return 1;
  }

  private enter(state: State): void {
    if (this.state.terminated) this.lastState = this.state;
    this.state = state;
  }

  /** Reports the present state, and stays in it. False if that was cut short. */
  private async pause(time: number): Promise<boolean> {
    this.host.signal.throwIfAborted();
    const { signal } = (this.interruption = new AbortController());
    const over = time === Infinity ? once(signal, 'abort') : sleep(time, undefined, { signal }).catch(() => undefined);
    await Promise.all([this.host.report(), over]);
    this.host.signal.throwIfAborted();
    return !signal.aborted;
  }
}
