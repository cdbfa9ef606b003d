import { randomBytes, randomUUID } from 'node:crypto';
import { SECOND } from '../../../model/duration.js';

export interface Instance {
  id: string;
  state: string;
  isProtected?: boolean;
  heartbeats: number;
  /** When it began to wait behind the hook, or had its last heartbeat. */
  heardAt?: number;
}

export interface Refresh {
  id: string;
  status: string;
  reason?: string;
  startedAt: Date;
  endedAt?: Date;
  /** The request, as it came. */
  parameters: Record<string, string>;
  /** The request's, else that of the group's maintenance policy, else 90. */
  minHealthy: number;
  /** The instances that it has yet to replace, and how many there were. */
  old: Instance[];
  total: number;
}

export interface GroupOptions {
  tags?: Record<string, string>;
  size?: number;
  hook?: string;
  /** In seconds, as are the next two. An instance that gets no heartbeat for this long is terminated. */
  hookTimeout?: number;
  defaultWarmup?: number;
  gracePeriod?: number;
  maintenancePolicy?: { MinHealthyPercentage: number; MaxHealthyPercentage: number };
  suspended?: string[];
  /** Its refreshes stand still, so that a test can set their status. */
  held?: boolean;
  onLaunch?: (id: string) => unknown;
  onTerminate?: (id: string) => unknown;
}

const FINISHED = /^(Successful|Failed|Cancelled|Rollback(Successful|Failed))$/;

/** An Auto Scaling group whose refreshes replace one instance at a time. Like AWS, it knows nothing of Nodes. */
export class Group {
  instances: Instance[] = [];
  desired: number;
  /** Newest first. */
  readonly refreshes: Refresh[] = [];

  constructor(
    readonly name: string,
    readonly options: GroupOptions,
  ) {
    this.desired = options.size ?? 1;
    for (let made = 0; made < this.desired; made++) this.launch();
  }

  get active(): Refresh | undefined {
    return this.refreshes.find(({ status }) => !FINISHED.test(status));
  }

  start(parameters: Record<string, string> = {}): Refresh {
    const old = [...this.instances];
    const minHealthy = Number(
      parameters['Preferences.MinHealthyPercentage'] ?? this.options.maintenancePolicy?.MinHealthyPercentage ?? 90,
    );
    const refresh = {
      id: randomUUID(),
      status: 'Pending',
      startedAt: new Date(),
      parameters,
      minHealthy,
      old,
      total: old.length,
    };
    this.refreshes.unshift(refresh);
    return refresh;
  }

  /** Sets the status of the active refresh. */
  set(status: string, reason?: string, at = new Date()): void {
    if (this.active) Object.assign(this.active, { status, reason, endedAt: FINISHED.test(status) ? at : undefined });
  }

  tick(): void {
    const { active, options } = this;
    const waiting = this.instances.filter(({ state }) => state === 'Terminating:Wait');
    for (const instance of waiting)
      if (Date.now() > (instance.heardAt ?? 0) + (options.hookTimeout ?? 3600) * SECOND) this.terminate(instance);
    // A cancel, too, waits for the terminations that are under way.
    if (!active || waiting.length > 0) return;
    if (active.status === 'Cancelling') return this.set('Cancelled', 'Cancelled due to user request.');
    if (options.held) return;
    if (active.status === 'Pending') return this.set('InProgress');
    if (active.old.length === 0) return this.set('Successful');
    this.replaceNext();
  }

  /** One step of the active refresh. Returns the id of the replacement. */
  replaceNext(): string {
    const next = this.active?.old.shift();
    if (!next) throw new Error(`No refresh of ${this.name} has an instance left to replace`);
    this.retire(next);
    return this.launch();
  }

  scaleIn(instance: Instance): void {
    this.desired--;
    this.retire(instance);
  }

  terminate(instance: Instance): void {
    this.instances = this.instances.filter((one) => one !== instance);
    this.options.onTerminate?.(instance.id);
  }

  /** The hook fires on every termination, whatever its cause. */
  private retire(instance: Instance): void {
    if (this.options.hook) Object.assign(instance, { state: 'Terminating:Wait', heardAt: Date.now() });
    else this.terminate(instance);
  }

  private launch(): string {
    const id = `i-${randomBytes(8).toString('hex')}`;
    this.instances.push({ id, state: 'InService', heartbeats: 0 });
    this.options.onLaunch?.(id);
    return id;
  }
}
