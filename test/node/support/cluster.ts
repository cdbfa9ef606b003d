import { OURS } from '../../../deploy/sandbox/node/tenancy.js';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { Api } from '../../../kube/api.js';
import { Informer } from '../../../kube/informer.js';
import { NAMESPACES, NODES, pathOf, PODS } from '../../../kube/resources.js';
import { eventually, run, sleep } from '../../support/process.js';

export const whole = (at) => ({ ...at, metadataOnly: false, parse: (raw) => ({ ...raw, ...raw.metadata }) });
export const condition = (object, type) => object.status?.conditions?.find((entry) => entry.type === type);
export const isReady = (object) => condition(object, 'Ready')?.status === 'True';
export const restartsOf = (pod) => pod.status.containerStatuses?.[0].restartCount ?? 0;

/** An emulated node takes minutes over what the stand-in does at once, and several times that on a busy host. */
export const patiently = (check) => eventually(() => check(), 900_000);

/** For a check that starts a process in a pod, or wakes a workflow, and so takes from what it waits for. */
export function leisurely(check) {
  return patiently(async () => {
    try {
      return await check();
    } catch (error) {
      await sleep(1000);
      throw error;
    }
  });
}

/** The runner names the cluster. Neither KUBECONFIG nor ~/.kube is ever read. */
export function namedKubeconfig() {
  const kubeconfig = process.env.NODE_SUITE_KUBECONFIG;
  if (!kubeconfig) throw new Error('No cluster is named. Run this suite with: npm run test:node');
  return kubeconfig;
}

/** One namespace in a cluster, for the tests of one file. */
export class Cluster {
  stopping = new AbortController();

  constructor(kubeconfig, namespace) {
    Object.assign(this, { kubeconfig, namespace, api: Api.open({ kubeconfig }) });
    this.pods = new Informer(this.api, whole(PODS), [namespace], { timeout: 60_000, onError: () => {} });
  }

  async start() {
    await this.createNamespace(this.namespace);
    await this.pods.start(this.stopping.signal);
    const nodes = await this.api.list(whole(NODES), '');
    const node = nodes.find((node) => isReady(node) && !node.spec.unschedulable && !node.spec.taints?.length);
    /** A nodeSelector, for pods that must compete for one node in a cluster of several. */
    this.oneNode = { 'kubernetes.io/hostname': node.labels['kubernetes.io/hostname'] };
  }

  async createNamespace(name) {
    await this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    await eventually(() => this.request('GET', 'v1', 'ServiceAccount', 'default', { namespace: name }));
  }

  /** Each gets the label by which the runner cleans up. */
  async apply(...objects) {
    for (const object of objects) {
      const metadata = { ...object.metadata, labels: { ...object.metadata.labels, ...OURS } };
      // A CRD that was just made takes a moment to be served.
      const at = await eventually(
        async () =>
          (await this.api.discovery.find(object.apiVersion, object.kind)) ??
          Promise.reject(new Error(`The cluster has no kind ${object.kind}`)),
      );
      const options = { fieldManager: 'node-suite', strict: true };
      await this.api.apply(at, { namespace: this.namespace, ...metadata }, { ...object, metadata }, options);
    }
  }

  async request(method, apiVersion, kind, name, { namespace = this.namespace, ...more } = {}) {
    const at = await this.api.discovery.find(apiVersion, kind);
    return this.api.transport.json({ method, path: pathOf(at, namespace, name), ...more });
  }

  /** Without a name, the list. */
  get(apiVersion, kind, name) {
    return this.request('GET', apiVersion, kind, name);
  }

  delete(apiVersion, kind, name) {
    return this.request('DELETE', apiVersion, kind, name);
  }

  /** The reasons of the Events about an object. */
  async events(name) {
    const { items } = await this.get('v1', 'Event');
    return items.filter(({ involvedObject }) => involvedObject.name === name).map(({ reason }) => reason);
  }

  async helm(...args) {
    const flags = ['--kubeconfig', this.kubeconfig, '--namespace', this.namespace];
    return run([await programPath('helm'), ...flags, ...args], { env: { HOME: process.env.TMPDIR } });
  }

  async kubectl(...args) {
    const flags = ['--kubeconfig', this.kubeconfig, '--cache-dir', `${process.env.TMPDIR}/kubectl`];
    return run([await programPath('kubectl'), ...flags, '--namespace', this.namespace, ...args]);
  }

  /** What the pod's server answers to a request for each path, with a space between them. */
  async served(pod, ...paths) {
    const ask = (path) => `printf 'GET /${path} HTTP/1.0\\r\\n\\r\\n' | nc 127.0.0.1 8080; echo`;
    const script = paths.map(ask).join('; ');
    const { code, stdout, stderr } = await this.kubectl('exec', pod.name, '-c', 'app', '--', 'sh', '-c', script);
    if (code !== 0) throw new Error(`Cannot ask ${pod.name}: ${stderr}`);
    return [...stdout.matchAll(/\r\n\r\n(.*)/g)].map(([, body]) => body).join(' ');
  }

  /** Makes the pod's app exit with an error. The command may go down with the container, so its result says nothing. */
  async kill(pod) {
    await this.kubectl('exec', pod.name, '--', 'killall', 'httpd');
  }

  /** Waits for the namespace to go, so that the next file has the node to itself. */
  async stop() {
    await this.api.delete(NAMESPACES, { namespace: '', name: this.namespace }, { preconditions: {} });
    await patiently(async () => {
      if (await this.api.get(NAMESPACES, '', this.namespace)) throw new Error(`${this.namespace} is still there`);
    });
    this.stopping.abort();
    this.api.transport.close();
  }
}
