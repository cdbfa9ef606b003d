import { randomBytes, randomUUID } from 'node:crypto';

export interface Instance {
  id: string;
  state: string;
  isProtected?: boolean;
  heartbeats: number;
}

export interface Refresh {
  id: string;
  status: string;
  reason?: string;
  startedAt: Date;
  endedAt?: Date;
  /** The request, as it came. */
  parameters: Record<string, string>;
  /** The instances that it has yet to replace, and how many there were. */
  old: Instance[];
  total: number;
}

export interface GroupOptions {
  tags?: Record<string, string>;
  size?: number;
  hook?: string;
  suspended?: string[];
  /** Its refreshes stand still, so that a test can set their status. */
  held?: boolean;
  onLaunch?: (id: string) => unknown;
  onTerminate?: (id: string) => unknown;
}

const FINISHED = /^(Successful|Failed|Cancelled|Rollback(Successful|Failed))$/;

/** An Auto Scaling group whose refreshes replace one instance at a time. */
export class Group {
  instances: Instance[] = [];
  /** Newest first. */
  readonly refreshes: Refresh[] = [];

  constructor(
    readonly name: string,
    readonly options: GroupOptions,
  ) {
    for (let made = 0; made < (options.size ?? 1); made++) this.launch();
  }

  get active(): Refresh | undefined {
    return this.refreshes.find(({ status }) => !FINISHED.test(status));
  }

  start(parameters: Record<string, string> = {}): Refresh {
    const old = [...this.instances];
    const refresh = { id: randomUUID(), status: 'Pending', startedAt: new Date(), parameters, old, total: old.length };
    this.refreshes.unshift(refresh);
    return refresh;
  }

  /** Sets the status of the active refresh. */
  set(status: string, reason?: string, at = new Date()): void {
    if (this.active) Object.assign(this.active, { status, reason, endedAt: FINISHED.test(status) ? at : undefined });
  }

  tick(): void {
    const { active } = this;
    if (active?.status === 'Cancelling') return this.set('Cancelled', 'Cancelled due to user request.');
    if (!active || this.options.held || this.instances.some(({ state }) => state === 'Terminating:Wait')) return;
    if (active.status === 'Pending') return this.set('InProgress');
    const next = active.old.shift();
    if (!next) return this.set('Successful');
    this.launch();
    if (this.options.hook) next.state = 'Terminating:Wait';
    else this.terminate(next);
  }

  terminate(instance: Instance): void {
    this.instances = this.instances.filter((one) => one !== instance);
    this.options.onTerminate?.(instance.id);
  }

  private launch(): void {
    const id = `i-${randomBytes(8).toString('hex')}`;
    this.instances.push({ id, state: 'InService', heartbeats: 0 });
    this.options.onLaunch?.(id);
  }
}
