import { Informer } from '../../kube/informer.js';

const versionOf = ({ metadata }) => Number(metadata.resourceVersion);

/** Every version of the objects of one kind that a watch shows, and of the pods beside them. */
export class VersionsSeen {
  objects = [];
  pods = [];
  stopping = new AbortController();

  static async start(sandbox, at) {
    const seen = new VersionsSeen();
    seen.kubelet = sandbox.kubelet;
    sandbox.kubelet.pods.observe((pod, { after }) => seen.pods.push({ ...pod, isGone: !after || pod.terminating }));
    const parse = (raw) => ({ namespace: raw.metadata.namespace, name: raw.metadata.name, raw });
    const informer = new Informer(sandbox.api, { ...at, parse }, [''], { timeout: 300_000, onError: () => {} });
    informer.subscribe((_, { after }) => after && seen.objects.push(after));
    await informer.start(seen.stopping.signal);
    return seen;
  }

  of(namespace, name) {
    return this.objects.filter((one) => one.namespace === namespace && one.name === name).map(({ raw }) => raw);
  }

  /** What each pod had read when that version was written, or 'down'. One etcd numbers the versions of all kinds. */
  podsAt(object, namespace = object.metadata.namespace) {
    const earlier = this.pods.filter((pod) => pod.namespace === namespace && versionOf(pod.raw) < versionOf(object));
    const valuesOf = ({ uid }) =>
      Object.fromEntries(
        Object.entries(this.kubelet.configs.get(uid)).map(([key, value]) => [key.split('/')[1], value]),
      );
    return [...new Map(earlier.map((pod) => [pod.uid, pod])).values()]
      .filter(({ isGone }) => !isGone)
      .map((pod) => (pod.serving ? valuesOf(pod) : 'down'));
  }

  stop() {
    this.stopping.abort();
  }
}
