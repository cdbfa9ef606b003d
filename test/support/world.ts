import { readFileSync } from 'node:fs';
import { connectTemporal } from '../../client/temporal.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { Sandbox } from '../../deploy/sandbox/sandbox.js';
import { installRoles, valuesFor } from './chart.js';
import { MAIN, rollkeeper, run } from './process.js';
import { Space } from './space.js';

/** A sandbox and a worker for the tests of one file, a chaos run or a benchmark. */
export class World {
  spaces = [];
  workers = [];

  async start({ flags = [], worker = true, install = true, values = {}, nodes = 4, nodeFlags = [] }) {
    this.flags = ['--debounce', '200ms', ...flags];
    this.sandbox = await Sandbox.start(MAIN, nodes);
    this.sandbox.cli = [process.execPath, ...nodeFlags, MAIN];
    this.temporal = await connectTemporal({ address: this.sandbox.temporal.address, namespace: 'default', tls: false });
    if (install) this.kubeconfig = await installRoles(this.sandbox, { ...valuesFor(flags), ...values });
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

  cli(args, { env = {}, input = '' } = {}) {
    return rollkeeper(args, { env: { ...this.sandbox.env, ...env }, input });
  }

  async tool(name, ...args) {
    return run([await programPath(name), ...args], { env: this.sandbox.env });
  }

  async stop() {
    if (process.env.SHOW_LOGS) process.stderr.write(this.logs);
    await Promise.all([...this.spaces.map(({ client }) => client.close()), this.temporal?.connection.close()]);
    await this.sandbox?.stop();
  }
}
