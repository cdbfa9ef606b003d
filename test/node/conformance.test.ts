import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Sandbox } from '../../deploy/sandbox/sandbox.js';
import { MAIN, sleep } from '../support/process.js';
import { Cluster, leisurely, namedKubeconfig } from './support/cluster.js';
import { Specimen } from './support/specimen.js';

const NAMESPACE = 'node-suite-conformance';
const SUB_PATH = { name: 'config', mountPath: '/config/MODE', subPath: 'MODE' };
let sandbox;

const real = {
  cluster: new Cluster(namedKubeconfig(), NAMESPACE),
  started: (pod) => real.cluster.served(pod, 'started'),
  file: (pod) => real.cluster.served(pod, 'file'),
  kill: (pod) => real.cluster.kill(pod),
};
const standIn = {
  started: (pod) => sandbox.kubelet.configs.get(pod.uid)[`${pod.name}/MODE`],
  file: (pod) => sandbox.kubelet.files(pod)[`${pod.name}/MODE`],
  kill: (pod) => sandbox.kubelet.killContainer(pod),
};

// The stand-in has a control plane of its own, so that it adds no node to a cluster that the user named.
beforeAll(async () => {
  sandbox = await Sandbox.start(MAIN, 1);
  standIn.cluster = new Cluster(sandbox.controlPlane.kubeconfig, NAMESPACE);
  await Promise.all([real.cluster.start(), standIn.cluster.start()]);
});
afterAll(() => Promise.all([real.cluster.stop(), standIn.cluster?.stop()]).finally(() => sandbox?.stop()));

/** Plays a scenario on both kubelets, requires the same result of them, and returns it. */
async function onBoth(name, scenario) {
  const play = (pod) => scenario(pod).finally(() => pod.remove());
  const [truth, pretence] = await Promise.all([real, standIn].map((node) => play(new Specimen(node, name))));
  expect(pretence).toEqual(truth);
  return truth;
}

test.concurrent('with no probe, a container is Ready whenever it runs, between crashes too', async () => {
  const states = await onBoth('unprobed', async (pod) => {
    await pod.edit('crash-later');
    await pod.create({ probe: false });
    return pod.until(/running.* restarts=2/);
  });
  expect(states.filter((state) => state.includes('running'))).toEqual(Array(3).fill(expect.stringContaining('Ready')));
});

test.concurrent('a loop goes running, terminated, CrashLoopBackOff, with no back-off at first', async () => {
  const { states, endsRecalled } = await onBoth('loop', async (pod) => {
    await pod.edit('crash-later');
    await pod.create();
    return { states: await pod.until(/CrashLoopBackOff restarts=2/), endsRecalled: [...pod.endsRecalled] };
  });
  expect(endsRecalled).toEqual(['Error']);
  expect(states).toEqual([
    'Pending ContainerCreating',
    'Running running Ready',
    'Running Error',
    'Running running Ready restarts=1',
    'Running Error restarts=1',
    'Running running Ready restarts=2',
    'Running Error restarts=2',
    'Running CrashLoopBackOff restarts=2 last=Error',
  ]);
});

test.concurrent('a mounted file changes under a running pod', async () => {
  const { started } = await onBoth('files', async (pod) => {
    await pod.edit('one');
    await pod.create({ mounted: true });
    const states = await pod.until(/Ready/);
    await pod.edit('two');
    await leisurely(async () => expect(await pod.file()).toBe('two'));
    expect(pod.states.at(-1)).toBe(states.at(-1));
    return { states, started: await pod.started() };
  });
  expect(started).toBe('one');
});

test.concurrent.each([
  ['a variable', 'variable', {}, 'one'],
  ['a mounted file', 'file', { mounted: true }, 'two'],
  ['a subPath', 'subpath', { mounted: true, container: { volumeMounts: [SUB_PATH] } }, 'one'],
])('a container that restarts reads %s again, in the same pod', async (_, name, options, meanwhile) => {
  const { values } = await onBoth(name, async (pod) => {
    await pod.edit('one');
    await pod.create(options);
    await pod.until(/Ready/);
    const { uid } = pod.pod;
    await pod.edit('two');
    // A restart that comes before the files are renewed races with that. A subPath gives no sign to wait for.
    for (let touches = 0; touches < 3; touches++) await pod.touch().then(() => sleep(4000));
    const before = await (options.mounted ? pod.file() : pod.started());
    await pod.kill();
    const states = await pod.until(/Ready restarts=1/);
    expect(pod.pod.uid).toBe(uid);
    return { states, values: [before, await pod.started()] };
  });
  expect(values).toEqual([meanwhile, 'two']);
});

test.concurrent('a terminating pod serves through its preStop hook, goes Succeeded, and is deleted', async () => {
  const { served, states } = await onBoth('hook', async (pod) => {
    await pod.edit('one');
    await pod.create({ preStop: 20 });
    await pod.until(/Ready/);
    await pod.delete();
    await sleep(5000);
    expect(pod.states.at(-1)).toBe('terminating Running running Ready');
    return { served: await pod.started(), states: await pod.until(/deleted/) };
  });
  expect(served).toBe('one');
  expect(states.slice(-2)).toEqual(['terminating Succeeded Completed', 'deleted']);
});

test.concurrent.each([
  ['between two crashes', 'crashed', 'crash', /CrashLoopBackOff restarts=2/],
  ['before it has started', 'unstarted', undefined, /ConfigError/],
])('a pod that is deleted %s goes Failed first', async (_, name, mode, state) => {
  const states = await onBoth(name, async (pod) => {
    if (mode) await pod.edit(mode);
    await pod.create();
    await pod.until(state);
    await pod.delete();
    return (await pod.until(/deleted/)).slice(-3);
  });
  expect(states[1]).toMatch(/^terminating Failed/);
});

test.concurrent('a pod is ContainerCreating while a mounted source is missing, with a FailedMount event', async () => {
  const states = await onBoth('unmounted', async (pod) => {
    await pod.create({ mounted: true });
    await leisurely(async () => expect(await pod.cluster.events(pod.name)).toContain('FailedMount'));
    await pod.edit('one');
    return pod.until(/Ready/);
  });
  expect(states).toEqual(['Pending ContainerCreating', 'Running running Ready']);
});

test.concurrent(
  'a pod is Pending while the source of a variable is missing, and a broken one is not Ready',
  async () => {
    const states = await onBoth('unset', async (pod) => {
      await pod.create();
      await pod.until(/ConfigError/);
      await pod.edit('broken');
      await pod.until(/running/);
      // A few probes.
      await sleep(8000);
      return [...pod.states];
    });
    expect(states).toEqual(['Pending ContainerCreating', 'Pending CreateContainerConfigError', 'Running running']);
  },
);
