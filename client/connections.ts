import { Api } from '../kube/api.js';
import type { ClusterOptions } from '../kube/kubeconfig/load.js';
import { SECOND } from '../model/duration.js';
import { PlainError } from '../model/errors.js';
import { DEFAULT_CLUSTER, DEFAULT_SYSTEM_NAMESPACE, parseLabel } from './defaults.js';
import { whoAmI } from './identity.js';
import { Inspector } from './inspector.js';
import type { Channel } from './restart/channel.js';
import { clientReaders, type ClientReaders } from './restart/readers.js';
import { RecordChannel } from './restart/record-channel.js';
import { temporalChannel } from './restart/temporal-channel.js';
import { StagedChanges } from './stages/staged-changes.js';
import { connectTemporal, temporalOptions, type TemporalOptions } from './temporal/connection.js';
import { isEmbeddedRunning } from './temporal/embedded.js';
import { Rollouts } from './temporal/rollouts.js';

export interface RollkeeperOptions extends ClusterOptions {
  /** Defaults to that of the kubeconfig's context. */
  namespace?: string;
  /** The worker's `--cluster`. */
  cluster?: string;
  systemNamespace?: string;
  /** Defaults to what the `TEMPORAL_*` variables say. With `false`, pod rollouts go through the cluster alone. */
  temporal?: TemporalOptions | false;
}

/** A client's ways to the cluster and to Temporal, each opened when it is first needed. */
export class Connections {
  private kube?: Api;
  private temporal?: Promise<Rollouts>;
  private username?: Promise<string | undefined>;

  constructor(private readonly options: RollkeeperOptions) {}

  get api(): Api {
    return (this.kube ??= Api.open({ ...this.options, timeout: 8 * SECOND }));
  }

  get namespace(): string {
    return this.options.namespace ?? this.api.transport.namespace;
  }

  get systemNamespace(): string {
    return this.options.systemNamespace ?? DEFAULT_SYSTEM_NAMESPACE;
  }

  get cluster(): string {
    return parseLabel(this.options.cluster ?? DEFAULT_CLUSTER);
  }

  get records(): RecordChannel {
    return new RecordChannel(this.api, this.cluster, () => this.readers());
  }

  get stagedChanges(): StagedChanges {
    return new StagedChanges(this.api, this.cluster);
  }

  user(): Promise<string | undefined> {
    return (this.username ??= whoAmI(() => this.api));
  }

  readers(api = this.api): Promise<ClientReaders> {
    return clientReaders(api, this.systemNamespace, this.namespace);
  }

  async inspector(): Promise<Inspector> {
    return new Inspector(this.api, await this.readers());
  }

  /** Temporal where one is named or runs on this machine, and else the RestartRecords. */
  async channel(): Promise<Channel> {
    const { temporal = Boolean(process.env.TEMPORAL_ADDRESS) || (await isEmbeddedRunning()) } = this.options;
    return temporal ? temporalChannel(await this.rollouts(), () => this.records) : this.records;
  }

  rollouts(): Promise<Rollouts> {
    return (this.temporal ??= this.connect().catch((error: unknown) => {
      // The next call connects again.
      this.temporal = undefined;
      throw error;
    }));
  }

  async close(): Promise<void> {
    this.kube?.transport.close();
    await this.temporal?.then(
      ({ temporal }) => temporal.connection.close(),
      () => undefined,
    );
  }

  private async connect(): Promise<Rollouts> {
    const { cluster, options } = this;
    if (options.temporal === false) throw new PlainError('Only Temporal knows node refreshes and applies.');
    return new Rollouts(await connectTemporal(options.temporal ?? temporalOptions()), cluster);
  }
}
