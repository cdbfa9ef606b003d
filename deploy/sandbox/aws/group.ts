import { randomBytes, randomUUID } from 'node:crypto';
import { HOUR, SECOND } from '../../../model/duration.js';

export interface Instance {
  id: string;
  state: string;
  isProtected?: boolean;
  image?: string;
  heartbeats: number;
  /** By the hooks that it waits behind, when it began to, or had its last heartbeat. */
  heardAt?: Map<string, number>;
  waitsSince?: number;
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
  /** How many instances a refresh takes at a time. */
  batch?: number;
  hook?: string;
  /** In seconds, as are the next two. An instance that gets no heartbeat for this long is terminated. */
  hookTimeout?: number;
  defaultWarmup?: number;
  gracePeriod?: number;
  maintenancePolicy?: { MinHealthyPercentage: number; MaxHealthyPercentage: number };
  suspended?: string[];
  /** Its refreshes stand still, so that a test can set their status. */
  held?: boolean;
  onLaunch?: (id: string, image: string) => unknown;
  onTerminate?: (id: string) => unknown;
}

const FINISHED = /^(Successful|Failed|Cancelled|Rollback(Successful|Failed))$/;

/** An Auto Scaling group whose refreshes replace a batch at a time. Like AWS, it knows nothing of Nodes. */
export class Group {
  instances: Instance[] = [];
  desired: number;
  /** That of the instances that it launches from now on. */
  image = 'ami-old';
  /** Its termination lifecycle hooks, with their timeouts in seconds. */
  readonly hooks = new Map<string, number>();
  /** Newest first. */
  readonly refreshes: Refresh[] = [];

  constructor(
    readonly name: string,
    readonly options: GroupOptions,
  ) {
    this.desired = options.size ?? 1;
    if (options.hook) this.hooks.set(options.hook, options.hookTimeout ?? 3600);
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
    for (const instance of waiting) {
      for (const [hook, at] of instance.heardAt ?? []) {
        const timeout = (this.hooks.get(hook) ?? 0) * SECOND;
        const cap = (instance.waitsSince ?? at) + Math.min(100 * timeout, 48 * HOUR);
        if (Date.now() > Math.min(at + timeout, cap)) this.complete(instance, hook);
      }
    }
    // A cancel, too, waits for the terminations that are under way.
    if (!active || waiting.length > 0) return;
    if (active.status === 'Cancelling') return this.set('Cancelled', 'Cancelled due to user request.');
    if (options.held) return;
    if (active.status === 'Pending') return this.set('InProgress');
    if (active.old.length === 0) return this.set('Successful');
    for (let taken = 0; taken < (options.batch ?? 1) && active.old.length > 0; taken++) this.replaceNext();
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

  /** An instance goes when no hook holds it any longer. */
  complete(instance: Instance, hook: string): void {
    if (instance.heardAt?.delete(hook) && instance.heardAt.size === 0) this.terminate(instance);
  }

  terminate(instance: Instance): void {
    this.instances = this.instances.filter((one) => one !== instance);
    this.options.onTerminate?.(instance.id);
  }

  /** The hooks fire on every termination, whatever its cause. */
  private retire(instance: Instance): void {
    const heardAt = new Map([...this.hooks.keys()].map((hook) => [hook, Date.now()]));
    if (heardAt.size > 0) Object.assign(instance, { state: 'Terminating:Wait', heardAt, waitsSince: Date.now() });
    else this.terminate(instance);
  }

  launch(): string {
    const id = `i-${randomBytes(8).toString('hex')}`;
    this.instances.push({ id, state: 'InService', image: this.image, heartbeats: 0 });
    this.options.onLaunch?.(id, this.image);
    return id;
  }
}
