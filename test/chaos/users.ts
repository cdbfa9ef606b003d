import { budget, configMap, workload } from '../../deploy/sandbox/objects.js';
import { BUDGETS, HISTORIES, WORKLOADS } from '../../kube/resources.js';
import { Digester } from '../../model/source/source.js';
import { loadDigestKey } from '../../worker/runtime/digest-key.js';
import { SYSTEM } from '../support/chart.js';
import { eventually } from '../support/process.js';

/** In every value, so that one that leaks can be found. */
export const MARKER = 'confidential';
export const BAD_VALUES = ['broken', 'crash', 'crash-later'];
export const DEEDS = {
  edit: 8,
  editUnread: 3,
  revert: 4,
  breakConfig: 2,
  deployWithChecksum: 2,
  scale: 2,
  setBudget: 2,
  dropBudget: 2,
  killContainer: 3,
};

const kindOf = (n) => (n % 4 === 1 ? 'StatefulSet' : n === 6 ? 'DaemonSet' : 'Deployment');

/** The people of the cluster: what they have deployed, what they do to it, and a log of both for the observer. */
export class Users {
  values = 0;

  constructor(space, dice, workloads) {
    Object.assign(this, { space, dice });
    this.sources = Array.from({ length: Math.ceil(workloads / 2) }, (_, n) => ({
      name: `config-${n}`,
      data: { v: this.newValue(), unread: '' },
      /** When a key that pods read was last edited, for all that anyone can tell afterwards. */
      editedAt: 0,
    }));
    this.apps = Array.from({ length: workloads }, (_, n) => ({
      name: `app-${n}`,
      kind: kindOf(n),
      // The first source has a crowd.
      source: this.sources[n < 15 ? n % this.sources.length : 0],
      replicas: n === 6 ? 4 : n === 7 ? 1 : dice.between(2, 5),
      probe: n % 5 !== 3,
      minAvailable: 0,
      /** When its size or its budget last changed, or one of its containers was killed. */
      changedAt: 0,
    }));
  }

  async deploy(annotations = {}) {
    await this.space.apply(...this.sources.map(({ name, data }) => configMap(name, data)));
    for (const { kind, name, source, replicas, probe } of this.apps) {
      const env = [{ name: 'V', valueFrom: { configMapKeyRef: { name: source.name, key: 'v' } } }];
      await this.space.apply(workload(kind, name, { replicas, probe, annotations, container: { envFrom: [], env } }));
    }
  }

  edit(source = this.dice.pick(this.sources), v = this.newValue()) {
    return this.write(source, { v });
  }

  editUnread(source = this.dice.pick(this.sources)) {
    return this.write(source, { unread: this.newValue() });
  }

  breakConfig() {
    return this.edit(this.dice.pick(this.sources), this.dice.pick(BAD_VALUES));
  }

  /** As Helm does it: the source, and then a template that starts the workload's own update. */
  async deployWithChecksum(app = this.dice.pick(this.apps)) {
    await this.edit(app.source, this.dice.pick([this.newValue(), this.newValue(), ...BAD_VALUES]));
    const at = WORKLOADS.find(({ kind }) => kind === app.kind);
    const template = { metadata: { annotations: { 'checksum/config': `${++this.values}` } } };
    await this.change(app, {}, () => this.space.api.merge(at, this.named(app), { spec: { template } }));
  }

  killContainer(app = this.dice.pick(this.apps)) {
    const { kubelet } = this.space.sandbox;
    const pod = kubelet.pods.list(this.space.name).find(({ labels, serving }) => labels.app === app.name && serving);
    return pod && this.change(app, {}, () => kubelet.killContainer(pod));
  }

  async revert() {
    const source = this.dice.pick(this.sources);
    if (source.previous) await this.edit(source, source.previous);
  }

  async scale() {
    const app = this.dice.pick(this.apps.filter(({ kind, replicas }) => kind !== 'DaemonSet' && replicas > 1));
    const at = WORKLOADS.find(({ kind }) => kind === app.kind);
    const replicas = this.dice.between(2, 6);
    await this.change(app, { replicas }, () => this.space.api.merge(at, this.named(app), { spec: { replicas } }));
  }

  setBudget(app = this.dice.pick(this.apps), spare = this.dice.between(0, 1)) {
    const minAvailable = app.replicas - spare;
    return this.change(app, { minAvailable }, () => this.space.apply(budget(app.name, { minAvailable })));
  }

  dropBudget(app = this.dice.pick(this.apps)) {
    const drop = () => this.space.api.delete(BUDGETS, this.named(app), { preconditions: {} });
    return app.minAvailable > 0 ? this.change(app, { minAvailable: 0 }, drop) : undefined;
  }

  /** Takes away all that rightly holds a rollout up, and edits nothing else. */
  async mend() {
    for (const source of this.sources) {
      if (source.wasCancelled || !source.data.v.includes(MARKER)) await this.edit(source);
      source.wasCancelled = false;
    }
    for (const app of this.apps) await this.dropBudget(app);
  }

  newValue() {
    return `${MARKER}-${++this.values}`;
  }

  named({ name }) {
    return { namespace: this.space.name, name };
  }

  async change(app, changes, request) {
    Object.assign(app, changes, { changedAt: Infinity });
    await eventually(request);
    app.changedAt = Date.now();
  }

  async write(source, changes) {
    const data = { ...source.data, ...changes };
    const [wasRecorded, isRecorded] = await eventually(() => this.areRecorded(source, [source.data.v, data.v]));
    // An edit that is undone before any worker has recorded it may leave no trace, which is a documented limit.
    if ((!wasRecorded && isRecorded) || source.isSteered) return;
    // Of several edits that are found together, only the last has a time.
    const isRead = data.v !== source.data.v || !wasRecorded;
    if (data.v !== source.data.v) source.previous = source.data.v;
    Object.assign(source, { data }, isRead && { editedAt: Infinity });
    await eventually(() => this.space.apply(configMap(source.name, data)));
    if (isRead) source.editedAt = Date.now();
  }

  /** For each value, whether it is the one that the ConfigHistory holds. */
  async areRecorded({ name }, values) {
    const { api } = this.space;
    this.digester ??= new Digester(await loadDigestKey(api, SYSTEM));
    const history = await api.get(HISTORIES, this.space.name, `configmap-${name}`);
    const digestOf = (v) => this.digester.parse('configmap', configMap(name, { v })).content.get('v');
    return values.map((v) => digestOf(v) === history?.content.get('v'));
  }
}
