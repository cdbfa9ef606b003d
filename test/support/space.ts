import { expect } from 'expect';
import { Rollkeeper } from '../../client/index.js';
import { configMap } from '../../deploy/sandbox/objects.js';
import { pathOf } from '../../kube/resources.js';
import { App } from './app.js';
import { eventually, sleep } from './process.js';
import { Rollout } from './rollout.js';

/** A namespace for one test. */
export class Space {
  constructor(world, name) {
    Object.assign(this, { world, name, sandbox: world.sandbox, api: world.sandbox.api });
    const temporal = { address: this.sandbox.temporal.address, namespace: 'default', tls: false };
    this.client = new Rollkeeper({ kubeconfig: this.sandbox.controlPlane.kubeconfig, namespace: name, temporal });
  }

  apply(...objects) {
    return this.sandbox.apply(this.name, ...objects);
  }

  async request(method, apiVersion, kind, name, more = {}) {
    const at = await this.api.discovery.find(apiVersion, kind);
    return this.api.transport.json({ method, path: pathOf(at, this.name, name), ...more });
  }

  get(apiVersion, kind, name) {
    return this.request('GET', apiVersion, kind, name).catch((error) => {
      if (error.code !== 404) throw error;
    });
  }

  patch(apiVersion, kind, name, body) {
    return this.request('PATCH', apiVersion, kind, name, {
      body,
      headers: { 'content-type': 'application/merge-patch+json' },
    });
  }

  delete(apiVersion, kind, name) {
    return this.request('DELETE', apiVersion, kind, name);
  }

  history(name, kind = 'configmap') {
    return this.get('autoapply.io/v1alpha1', 'ConfigHistory', `${kind}-${name}`);
  }

  /** Waits until the worker has recorded this many changes of a source. */
  recorded(name, changes = 0, kind = 'configmap') {
    return eventually(async () => {
      const history = await this.history(name, kind);
      expect(history?.spec.changes).toBe(changes);
      return history;
    });
  }

  async events(name) {
    const { items } = await this.get('v1', 'Event');
    return items.filter(
      (event) => event.involvedObject.name === name && /rollkeeper|node-rolling/.test(event.source.component),
    );
  }

  event(name, reason) {
    return eventually(async () => {
      const events = await this.events(name);
      expect(events.map((event) => event.reason)).toContain(reason);
      return events.find((event) => event.reason === reason);
    });
  }

  /** Deploys a workload with a ConfigMap that holds `v: '1'`, and waits for its pods and for the baseline. */
  async deploy(name, { kind = 'Deployment', data = { v: '1' }, baseline = true, ...options } = {}) {
    const app = new App(this, kind, name, options);
    const config = options.config ?? name;
    if (data) await this.apply(configMap(config, data));
    await app.apply();
    await app.settled();
    if (baseline) await eventually(async () => expect(await this.history(config)).toBeDefined());
    // The server's clock has seconds only, and a pod from the second of an edit is in doubt.
    await sleep(1000);
    app.mark();
    return app;
  }

  /** Deploys workloads that all read the ConfigMap `shared`. Each is given by its options, with its name among them. */
  deployAll(apps) {
    return Promise.all(
      apps.map(({ name, ...options }) => this.deploy(name, { config: 'shared', replicas: 2, ...options })),
    );
  }

  change(name = 'shared') {
    return this.rollout(`change:default:${this.name}:configmap:${name}`);
  }

  rollout(id) {
    return new Rollout(this, id);
  }

  cli(...args) {
    return this.world.cli([...args, '-n', this.name]);
  }
}
