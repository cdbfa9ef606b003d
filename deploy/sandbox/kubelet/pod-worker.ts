import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { SECOND } from '../../../model/duration.js';
import { formatTime } from '../../../model/text.js';
import { configOf, holdsConfig, readVolume, type Config, type Fetch, type File } from './config.js';
import { Container, type Host } from './container.js';

export interface Timing {
  /** How long an app takes to pass its readiness probe. */
  readyAfter: number;
  /** The wait before a container's second restart, which then doubles. */
  backOff: number;
  /** Each pod's mounted files are renewed after one to one and a half of these. */
  syncFrequency: number;
}

/** The API server, as one pod's worker uses it. */
export interface Server {
  fetch: Fetch;
  patchStatus(status: object): Promise<unknown>;
  warn(reason: string, message: string): Promise<unknown>;
  delete(): Promise<unknown>;
}

const RETRY_AFTER = 300;

/** Takes one pod through its life. */
export class PodWorker {
  readonly containers: Container[];
  private readonly initContainers: Container[];
  private readonly volumes = new Map<string, File[]>();
  private readonly ending = new AbortController();
  private readiness = { status: 'False', lastTransitionTime: formatTime(Date.now()) };
  private reported = '';
  private reporting: Promise<unknown> = Promise.resolve();
  private isStopped = false;

  /** `onChange` is called before the API server hears of a change. */
  constructor(
    private readonly spec: V1PodSpec,
    private readonly server: Server,
    private readonly timing: Timing,
    private readonly onChange: () => void,
  ) {
    const { initContainers = [], containers, restartPolicy } = spec;
    const { signal } = this.ending;
    const host: Host = {
      ...timing,
      fetch: server.fetch,
      volumes: this.volumes,
      report: () => this.report(),
      syncVolumes: () => this.syncVolumes(),
      signal,
    };
    const waitingFor = initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating';
    const role = restartPolicy === 'Always' ? 'service' : 'job';
    this.containers = containers.map((one) => new Container(one, role, host, waitingFor));
    this.initContainers = initContainers.map(
      (one) => new Container(one, one.restartPolicy === 'Always' ? 'service' : 'init', host, waitingFor),
    );
  }

  get isReady(): boolean {
    return this.all.every(({ ready }) => ready);
  }

  /** What its containers read at their latest starts. */
  get config(): Config | undefined {
    const started = this.all.filter(({ hasStarted }) => hasStarted);
    return started.length > 0 ? configOf(started.flatMap(({ read }) => read)) : undefined;
  }

  /** What its mounted files hold now. */
  get files(): Config {
    return configOf(this.containers.flatMap(({ files }) => files));
  }

  async run(): Promise<void> {
    await this.untilEnding(async () => {
      await this.report();
      await this.mountVolumes();
      const background = [this.untilEnding(() => this.keepVolumesInSync())];
      const { restartPolicy = 'Always' } = this.spec;
      for (const container of this.initContainers) {
        if (container.role === 'service') background.push(this.untilEnding(() => container.run('Always')));
        else await container.run(restartPolicy);
        if (container.state.terminated?.exitCode) return;
      }
      await Promise.all([...background, ...this.containers.map((container) => container.run(restartPolicy))]);
    });
  }

  /** The pod serves through its preStop hook, ends, and only then is deleted. */
  async terminate(signal: AbortSignal): Promise<void> {
    this.abandon();
    const running = this.all.filter(({ state }) => state.running);
    const hook = Math.max(0, ...running.map(({ spec }) => preStopTime(spec)));
    if (hook > 0) await sleep(hook, undefined, { signal });
    for (const container of this.all) container.stop();
    this.isStopped = true;
    await this.report();
    await this.server.delete();
  }

  abandon(): void {
    this.ending.abort();
  }

  /** Returns the name of a volume whose source is missing. That one keeps the files that it has. */
  async syncVolumes(): Promise<string | undefined> {
    let missing: string | undefined;
    for (const volume of this.spec.volumes?.filter(holdsConfig) ?? []) {
      const files = await readVolume(volume, this.server.fetch);
      if (files) this.volumes.set(volume.name, files);
      else missing = volume.name;
    }
    return missing;
  }

  /** Reports go out in order, and only when they are news. */
  async report(): Promise<void> {
    const ready = this.isReady ? 'True' : 'False';
    if (ready !== this.readiness.status) this.readiness = { status: ready, lastTransitionTime: formatTime(Date.now()) };
    const status = {
      phase: this.phase,
      conditions: [{ type: 'Ready', ...this.readiness }],
      containerStatuses: this.containers.map((container) => container.status),
      initContainerStatuses: this.initContainers.map((container) => container.status),
    };
    const text = JSON.stringify(status);
    if (text !== this.reported) {
      this.reported = text;
      this.onChange();
      this.reporting = this.reporting.then(() => this.server.patchStatus(status));
    }
    await this.reporting;
  }

  private get all(): Container[] {
    return [...this.initContainers, ...this.containers];
  }

  private get phase(): string {
    const { containers, isStopped, spec } = this;
    const hasSucceeded = containers.every(({ state }) => state.terminated?.exitCode === 0);
    if (hasSucceeded && (isStopped || spec.restartPolicy !== 'Always')) return 'Succeeded';
    if (isStopped || (spec.restartPolicy === 'Never' && this.all.some(({ state }) => state.terminated?.exitCode)))
      return 'Failed';
    return containers.every(({ hasStarted }) => hasStarted) ? 'Running' : 'Pending';
  }

  private async mountVolumes(): Promise<void> {
    const missing = await this.syncVolumes();
    if (missing === undefined) return;
    await this.server.warn('FailedMount', `The source of the volume ${missing} is missing`);
    do await sleep(RETRY_AFTER, undefined, { signal: this.ending.signal });
    while (await this.syncVolumes());
  }

  private async keepVolumesInSync(): Promise<void> {
    while (this.volumes.size > 0) {
      await sleep(this.timing.syncFrequency * (1 + Math.random() / 2), undefined, { signal: this.ending.signal });
      await this.syncVolumes();
    }
  }

  private async untilEnding(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!this.ending.signal.aborted) throw error;
    }
  }
}

function preStopTime({ lifecycle }: V1Container): number {
  return (lifecycle?.preStop?.sleep?.seconds ?? 0) * SECOND;
}
