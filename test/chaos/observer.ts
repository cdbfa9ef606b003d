import { expect } from 'expect';
import { Informer } from '../../kube/informer.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { fluxHealth } from '../support/health-checks.js';
import { eventually } from '../support/process.js';
import { MARKER } from './users.js';

/** No look at the cluster can know of what changes between it and the eviction. This bounds that gap. */
const IN_FLIGHT = 4000;

const isCalledHealthy = (source) =>
  source.metadata.annotations?.['autoapply.io/health'] === 'Healthy' && fluxHealth(source) === 'Healthy';

/**
 * Holds the design's promises against what happened. It knows what the users did, what each pod read when it
 * started, and what the API server did at the workers' request. It asks Rollkeeper nothing.
 */
export class Observer {
  /** `racing` were not held to the floor or the budget, and `inDoubt` already ran on the current value. */
  tally = { removals: 0, racing: 0, inDoubt: 0, verdicts: 0 };
  pods = new Map();
  /** When each pod last turned Ready. */
  servingSince = new Map();
  removed = new Set();
  /** The watch can tell of a removal before the reply to it does, and the pod is then no longer ready. */
  servedUntilRemoved = new Set();

  /** By app, the values on which a pod has been Ready, and by source the value that it holds and since when. */
  hasRun = new Map();
  holds = new Map();
  hasCanary = true;
  stopping = new AbortController();

  constructor(users, proxy, violations = []) {
    Object.assign(this, { users, violations, kubelet: users.space.sandbox.kubelet });
    this.kubelet.pods.observe((pod, { before, after }) => {
      if (pod.namespace !== users.space.name) return;
      if (before?.serving && !before.terminating && (!after || after.terminating)) this.servedUntilRemoved.add(pod.uid);
      this.pods.set(pod.uid, pod);
      if (pod.serving && !before?.serving) this.servingSince.set(pod.uid, Date.now());
      const app = users.apps.find(({ name }) => name === pod.labels.app);
      if (pod.serving) this.hasRun.set(app, (this.hasRun.get(app) ?? new Set()).add(this.valueOf(pod, app)));
    });
    const parse = ({ metadata, data }) => ({ ...metadata, v: data?.v, isHealthy: isCalledHealthy({ metadata, data }) });
    this.sources = new Informer(users.space.api, { ...CONFIG_MAPS, parse }, [users.space.name], {
      timeout: 4000,
      onError: () => {},
    });
    this.sources.subscribe(({ name, v, isHealthy }) => {
      if (isHealthy) {
        const down = users.apps.filter((app) =>
          this.podsOf(app).every((pod) => !this.isSound(pod, app) && this.valueOf(pod, app) !== v),
        );
        // The watch of the pods may trail this one.
        setTimeout(() => this.judgeVerdict(name, v, down), IN_FLIGHT).unref();
      }
      if (this.holds.get(name)?.v !== v) this.holds.set(name, { v, since: Date.now() });
    });
    void this.sources.start(this.stopping.signal);
    proxy.listeners.add(({ method, path, body, status }) => {
      if (method === 'GET' || method === 'PATCH' || status >= 300 || !path.includes('/pods/')) return;
      const sent = JSON.parse(body);
      const { preconditions, dryRun } = sent.deleteOptions ?? sent;
      if (!dryRun) this.judgeRemoval(preconditions.uid);
    });
  }

  report(promise, detail) {
    this.violations.push({ promise, detail, at: new Date().toISOString() });
  }

  podsOf(app) {
    const all = this.kubelet.pods.list(this.users.space.name);
    return all.filter(
      ({ labels, terminating, uid }) => labels.app === app.name && !terminating && !this.removed.has(uid),
    );
  }

  isReady({ uid }) {
    return this.kubelet.health.get(uid) === 'ready';
  }

  /** A pod that is Ready between two crashes holds nothing up. */
  isSound(pod, app) {
    const isReady = this.isReady(pod) || this.servedUntilRemoved.has(pod.uid);
    return isReady && !this.valueOf(pod, app)?.startsWith('crash');
  }

  /** A budget counts a pod that is Ready between two crashes, and its status trails the next. */
  mayCountForBudget(pod) {
    return this.isReady(pod) || this.servingSince.has(pod.uid);
  }

  describe(pod, app) {
    return `${pod.name} (${this.isReady(pod) ? 'ready' : 'unready'} on ${this.valueOf(pod, app)})`;
  }

  valueOf({ uid }, { source }) {
    return this.kubelet.configs.get(uid)?.[`${source.name}/v`];
  }

  judgeRemoval(uid) {
    const pod = this.pods.get(uid);
    if (!pod || this.removed.has(uid)) return;
    this.removed.add(uid);
    this.tally.removals++;
    const app = this.users.apps.find(({ name }) => name === pod.labels.app);
    const { source, replicas, minAvailable } = app;
    const now = Date.now();

    // The server's clock has seconds only, so an edit in the second of a pod's birth may have come after it.
    if (source.editedAt < Date.parse(pod.raw.metadata.creationTimestamp))
      this.report('no needless restart', `nothing that ${pod.name} reads has changed since it was made`);
    else if (this.valueOf(pod, app) === source.data.v) this.tally.inDoubt++;

    if (now - app.pausedAt > IN_FLIGHT) this.report('no batch after a pause', `${pod.name} was taken while paused`);
    if (!this.isSound(pod, app)) return;
    // The kubelet knows that a pod is Ready before the watch tells of it.
    const readyAt = pod.serving || this.servedUntilRemoved.has(uid) ? this.servingSince.get(uid) : now;
    if (now - Math.max(app.changedAt, readyAt) < IN_FLIGHT) return void this.tally.racing++;
    const left = this.podsOf(app);
    const taken = `${this.describe(pod, app)}, Ready for ${now - readyAt} ms,`;
    const detail = `taking ${taken} of ${replicas} left ${left.map((one) => this.describe(one, app)).join(', ')}`;
    if (left.filter((one) => this.isSound(one, app)).length < replicas / 2)
      this.report('nothing below its floor', detail);
    if (this.isUntried(app) && left.filter((one) => this.isSound(one, app)).length < replicas)
      this.report('no pod for an untried config', `${detail}, and none has run ${this.holds.get(source.name).v}`);
    if (left.filter((one) => this.mayCountForBudget(one)).length < minAvailable)
      this.report('no budget passed', `${detail}, and the budget needs ${minAvailable}`);
  }

  /** A reader that is wholly down on older values may be let off, once another has run this one. */
  judgeVerdict(name, v, down) {
    const readers = this.users.apps.filter(({ source }) => source.name === name);
    const without = readers.filter((app) => v === 'crash' || !this.hasRun.get(app)?.has(v));
    this.tally.verdicts++;
    if (without.length > 0 && (without.length === readers.length || without.some((app) => !down.includes(app))))
      this.report('no early success', `${name} was Healthy on ${v}, which ${without[0].name} has not run`);
  }

  /** It can start an extra pod, and no pod of its own has served on what its source holds. */
  isUntried(app) {
    const { v, since } = this.holds.get(app.source.name) ?? {};
    const canSurge = this.hasCanary && app.kind === 'Deployment';
    return canSurge && Date.now() - since > IN_FLIGHT / 2 && (v.startsWith('crash') || !this.hasRun.get(app)?.has(v));
  }

  /** Nothing of a rollout may outlast it. */
  async awaitTidiness(limit) {
    const { space, apps } = this.users;
    const leftovers = async () => {
      const workloads = await Promise.all(apps.map(({ kind, name }) => space.get('apps/v1', kind, name)));
      const held = workloads.filter(({ metadata, spec }) => spec.minReadySeconds || metadata.labels);
      const released = apps.flatMap((app) => this.podsOf(app)).filter(({ labels }) => labels['autoapply.io/released']);
      return [...held.map(({ metadata }) => metadata.name), ...released.map(({ name }) => name)];
    };
    await eventually(async () => expect(await leftovers()).toEqual([]), limit).catch(async () =>
      this.report('nothing left behind', (await leftovers()).join(', ')),
    );
  }

  /** Once the faults have stopped, every workload must come to serve in full on its current config. */
  async awaitCalm(limit, faults = undefined) {
    const lagging = () =>
      this.users.apps.flatMap((app) => {
        const values = this.podsOf(app).map((pod) => (this.isReady(pod) ? this.valueOf(pod, app) : 'unready'));
        const isCurrent = values.length === app.replicas && values.every((value) => value === app.source.data.v);
        return isCurrent
          ? []
          : [`${app.name} should have ${app.replicas} pods on ${app.source.data.v}, and has ${values}`];
      });
    const isCalm = async () => expect(lagging()).toEqual([]);
    await (faults?.outlast(isCalm, limit) ?? eventually(isCalm, limit)).catch(() =>
      this.report('no stale pod', lagging().join('; ')),
    );
  }

  judgeLogs(logs) {
    if (logs.includes(MARKER)) this.report('no value in a log', 'a worker logged a config value');
    const [trace] = /^.*\n {4}at .*/m.exec(logs) ?? [];
    if (trace) this.report('no crash', trace);
  }
}
