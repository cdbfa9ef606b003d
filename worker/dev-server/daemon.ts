import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { SECOND } from '../../model/duration.js';
import { PlainError } from '../../model/errors.js';

/** A port on loopback that is free now, below the range from which the kernel serves outgoing connections. */
export function freePort(preferred?: number): Promise<number> {
  const random = Array.from({ length: 20 }, () => 15_000 + Math.floor(Math.random() * 15_000));
  return getPort({ host: '127.0.0.1', port: preferred ? [preferred, ...random] : random });
}

const running = new Set<ChildProcess>();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A child process that writes to a log file, and does not outlive an orderly exit of ours. */
export class Daemon {
  readonly exited: Promise<void>;
  private readonly child: ChildProcess;

  constructor(
    private readonly program: string,
    args: string[],
    readonly logFile: string,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    const log = openSync(logFile, 'a');
    // In a group of its own, so that Ctrl-C reaches us alone and we stop things in order.
    this.child = spawn(program, args, { env, stdio: ['ignore', log, log], detached: process.platform !== 'win32' });
    closeSync(log);
    running.add(this.child);
    this.exited = new Promise<void>((resolve) => {
      for (const event of ['exit', 'error']) this.child.once(event, () => resolve());
    }).then(() => void running.delete(this.child));
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  get isRunning(): boolean {
    return running.has(this.child);
  }

  get exitCode(): number | null {
    return this.child.exitCode;
  }

  /** Waits until `probe` stops throwing. */
  async ready(probe: () => Promise<unknown>): Promise<this> {
    for (const deadline = Date.now() + 90 * SECOND; this.isRunning && Date.now() < deadline; await sleep(100)) {
      if (
        await probe().then(
          () => true,
          () => false,
        )
      )
        return this;
    }
    await this.stop('SIGKILL');
    const tail = readFileSync(this.logFile, 'utf8').trimEnd().split('\n').slice(-5).join('\n');
    throw new PlainError(`${basename(this.program)} did not start. The end of ${this.logFile}:\n${tail}`);
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.child.kill(signal);
    const timer = setTimeout(() => this.child.kill('SIGKILL'), 15 * SECOND);
    await this.exited;
    clearTimeout(timer);
  }
}
