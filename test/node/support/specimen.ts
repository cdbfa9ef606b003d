import { expect } from 'expect';
import { configMap, podTemplate } from '../../../deploy/sandbox/objects.js';
import { PODS } from '../../../kube/resources.js';
import { busybox } from './busybox.js';
import { isReady, patiently, restartsOf } from './cluster.js';

/** All that Rollkeeper reads of a pod's status, but for the times. Nothing until a kubelet has reported. */
function describe(pod) {
  const { phase, containerStatuses: [container] = [] } = pod.status;
  if (!container) return undefined;
  // A starved kubelet gives up on its own cache after a second, and tries again. That says nothing of the config.
  if (container.state.waiting?.message?.includes('failed to sync configmap cache')) return undefined;
  const name = ({ waiting, running, terminated }) => (running ? 'running' : (waiting ?? terminated)?.reason);
  // In any other state, the kubelet's garbage collection may have removed the container of the run before.
  const last = container.state.waiting && name(container.lastState);
  return [
    ...(pod.deletionTimestamp ? ['terminating'] : []),
    phase,
    name(container.state),
    ...(isReady(pod) ? ['Ready'] : []),
    ...(restartsOf(pod) > 0 ? [`restarts=${restartsOf(pod)}`] : []),
    ...(last ? [`last=${last}`] : []),
  ].join(' ');
}

/**
 * A real kubelet samples its containers, so it reports these states in some runs and not in others: the moment
 * before the first probe, the shortest back-off, and the moment between a container's end and its pod's.
 */
const FLEETING =
  /running(?! Ready)|CrashLoopBackOff restarts=1|^terminating (Running|Pending) (Error|Completed|ContainerCreating|ContainerStatusUnknown)/;

/** One bare pod, and every state that it went through. */
export class Specimen {
  states = [];
  /** How earlier runs ended, as far as it ever said so while it ran. */
  endsRecalled = new Set();

  /** `node` is a cluster, with the means to look into its pods. */
  constructor(node, name) {
    Object.assign(this, { node, name, cluster: node.cluster });
    this.cluster.pods.subscribe((pod, { after }) => {
      if (pod.name !== name) return;
      this.pod = pod;
      for (const { state, lastState } of pod.status.containerStatuses ?? [])
        if (state.running && lastState.terminated) this.endsRecalled.add(lastState.terminated.reason);
      for (const state of [describe(pod), after ? undefined : 'deleted'])
        if (state && state !== this.states.at(-1)) this.states.push(state);
    });
  }

  edit(MODE) {
    return this.cluster.apply(configMap(this.name, { MODE }));
  }

  create(options) {
    const { metadata, spec } = podTemplate(this.name, busybox(this.name, options));
    return this.cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: this.name }, spec });
  }

  /** Any edit of a pod has its files renewed, which spares a test the minute that this otherwise takes. */
  touch() {
    const body = { metadata: { annotations: { touched: String(Date.now()) } } };
    return this.cluster.api.merge(PODS, this.pod, body);
  }

  delete() {
    return this.cluster.delete('v1', 'Pod', this.name);
  }

  /** A pod that is left to crash takes the emulated node from the tests that follow. */
  async remove() {
    if (this.pod) await this.cluster.api.delete(PODS, this.pod, { preconditions: {} });
  }

  /** Waits for a state that matches, and returns it with the lasting states before it. */
  until(pattern) {
    return patiently(() => {
      expect(this.states).toContainEqual(expect.stringMatching(pattern));
      const index = this.states.findIndex((state) => pattern.test(state));
      return [...this.states.slice(0, index).filter((state) => !FLEETING.test(state)), this.states[index]];
    });
  }

  /** The value that its container read at its latest start. */
  started() {
    return this.node.started(this.pod);
  }

  /** What its mounted file holds now. */
  file() {
    return this.node.file(this.pod);
  }

  kill() {
    return this.node.kill(this.pod);
  }
}
