import { readFileSync } from 'node:fs';
import { expect } from 'expect';
import { connectTemporal } from '../../client/temporal/connection.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { policy } from '../../deploy/sandbox/objects.js';
import { Sandbox } from '../../deploy/sandbox/sandbox.js';
import { installRoles, valuesFor } from './chart.js';
import { eventually, MAIN, rollkeeper, run } from './process.js';
import { Space } from './space.js';

export const IN_HALVES = 'in-halves';

/** A sandbox and a worker for the tests of one file, a chaos run or a benchmark. */
export class World {
  spaces = [];
  workers = [];

  /** Unless `hurried` is false, the waits of the worker and the kubelet are shorter than their defaults. */
  async start({
    flags = [],
    worker = true,
    install = true,
    values = {},
    nodes = 4,
    nodeFlags = [],
    hurried = true,
    canary = true,
  }) {
    this.flags = [...(hurried ? ['--debounce', '200ms', '--min-ready', '0s'] : []), ...flags];
    this.sandbox = await Sandbox.start(MAIN, nodes);
    if (hurried) this.sandbox.kubelet.backOff = 2000;
    this.sandbox.cli = [process.execPath, ...nodeFlags, MAIN];
    this.temporal = await connectTemporal({ address: this.sandbox.temporal.address, namespace: 'default', tls: false });
    if (install) this.kubeconfig = await installRoles(this.sandbox, { ...valuesFor(flags), ...values });
    // For the tests of what comes after the first pod.
    if (!canary) await this.sandbox.apply('', policy(IN_HALVES, { canary: false }));
    if (worker) await this.startWorker();
  }

  /** It runs as the chart's service account, so a right that the chart lacks fails the test that needs it. */
  async startWorker(flags = [], options = {}) {
    const env = { ...(this.kubeconfig && { KUBECONFIG: this.kubeconfig }), ...options.env };
    this.worker = await this.sandbox.startWorker({ flags: [...this.flags, ...flags], ...options, env });
    this.workers.push(this.worker);
    return this.worker;
  }

  killWorker() {
    return this.worker.daemon.stop('SIGKILL');
  }

  get logs() {
    return this.workers.map(({ daemon }) => readFileSync(daemon.logFile, 'utf8')).join('');
  }

  /** A workflow's history with its payloads readable, for looking for what must not be there. */
  async historyText(id) {
    const history = await this.temporal.workflow.getHandle(id).fetchHistory();
    return history.events.map((event) => Buffer.from(event.constructor.encode(event).finish()).toString()).join('');
  }

  async space(metadata = {}, name = `test-${this.spaces.length + 1}`) {
    const space = new Space(this, name);
    this.spaces.push(space);
    if (name !== 'kube-system' && name !== 'rollkeeper-system') await this.sandbox.createNamespace(name, metadata);
    return space;
  }

  /**
   * For checks that nothing happens. It has a later edit of another workload rolled out. The worker hears of
   * edits in order, so a pod that an earlier one was going to cost has gone by then.
   */
  async caughtUp() {
    const app = await (await this.space()).deploy('later', { kind: 'ReplicaSet', replicas: 2 });
    await app.edit('2');
    await eventually(() => expect(app.values()).toEqual(['2', '2']));
  }

  cli(args, { env = {}, input = '' } = {}) {
    return rollkeeper(args, { env: { ...this.sandbox.env, ...env }, input });
  }

  async tool(name, ...args) {
    return run([await programPath(name), ...args], { env: this.sandbox.env });
  }

  async stop() {
    if (process.env.SHOW_LOGS) process.stderr.write(this.logs);
    const { daemon } = this.worker ?? {};
    if (daemon?.isRunning === false && daemon.exitCode !== 0)
      process.stderr.write(`The last worker is dead:\n${readFileSync(daemon.logFile, 'utf8').slice(-3000)}\n`);
    await Promise.all([...this.spaces.map(({ client }) => client.close()), this.temporal?.connection.close()]);
    await this.sandbox?.stop();
  }
}
