import { execFile } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'expect';
import { configMap, workload } from '../../deploy/sandbox/objects.js';
import { programPath } from '../../deploy/sandbox/programs.js';
import { App } from './app.js';
import { folderIn } from './folders.js';
import { eventually, MAIN, run, SHORT_LIVED, sleep } from './process.js';

export const HELMS = [
  { version: 3, program: 'helm3', atomic: '--atomic' },
  { version: 4, program: 'helm', atomic: '--rollback-on-failure' },
];
export const AUTO = { annotations: { 'autoapply.io/rollback': 'Auto' } };
export const VERSIONED = { labels: { 'autoapply.io/versioned-config': 'true' } };

const VALUE = { v: '{{ .Values.v }}' };
const hook = (phases) => ({ annotations: { 'helm.sh/hook': phases } });
const SOURCES = {
  ConfigMap: configMap('web', VALUE),
  Secret: { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'web' }, data: { v: '{{ b64enc .Values.v }}' } },
  hook: configMap('web', VALUE, hook('pre-install,pre-upgrade,pre-rollback')),
};

const CLI = `#!/bin/sh\nexec '${process.execPath}' ${SHORT_LIVED.join(' ')} '${MAIN}' "$@"\n`;
let pluginInstalled;

/**
 * Installs a chart with no checksum through the post-renderer. Its workload `web` reads the value `v` from a source,
 * and a post-upgrade hook notes that value in the ConfigMap `shipped`.
 */
export async function installRelease(world, options) {
  const {
    program,
    atomic,
    kind = 'Deployment',
    source = 'ConfigMap',
    replicas = 2,
    namespace,
    annotations,
    more,
  } = options;
  const tools = folderIn(world.sandbox.folder, { rollkeeper: CLI });
  chmodSync(join(tools, 'rollkeeper'), 0o755);
  const env = { ...world.sandbox.env, PATH: `${tools}:${process.env.PATH}` };
  pluginInstalled ??= programPath('helm').then((helm) =>
    run([helm, 'plugin', 'install', 'deploy/helm-plugin'], { env }),
  );
  expect(await pluginInstalled).toMatchObject({ code: 0 });

  const space = await world.space(namespace);
  const app = new App(space, kind, 'web', { replicas: kind === 'DaemonSet' ? 4 : replicas });
  const container = source === 'Secret' ? { envFrom: [{ secretRef: { name: 'web' } }] } : {};
  const objects = [
    SOURCES[source],
    workload(kind, 'web', { replicas, container, annotations }),
    configMap('shipped', VALUE, hook('post-upgrade')),
    ...(more ?? []),
  ];
  const chart = folderIn(world.sandbox.folder, {
    'Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
    ...Object.fromEntries(objects.map((one, index) => [`templates/${index}.yaml`, one])),
  });
  const path = await programPath(program);

  function helm(...args) {
    let child;
    const ended = new Promise((resolve) => {
      child = execFile(path, [...args, '-n', space.name], { env }, (_, stdout, stderr) =>
        resolve({ code: child.exitCode, stdout, stderr }),
      );
    });
    return Object.assign(ended, { child });
  }
  const rendering = ['--post-renderer=rollkeeper', '--post-renderer-args=post-render'];
  const deploy = (v, ...flags) =>
    helm('upgrade', '--install', 'shop', chart, `--set-string=v=${v}`, ...rendering, ...flags);

  expect(await deploy('1', atomic)).toMatchObject({ code: 0 });
  // The server's clock has seconds only, and a pod from the second of an edit is in doubt.
  await Promise.all([app.settled(), sleep(1000)]);
  app.mark();
  const placeholder = `rollkeeper-wait-${kind.toLowerCase()}-web`;
  const hasRunNoHook = async () => expect(await space.get('v1', 'ConfigMap', 'shipped')).toBeUndefined();
  return {
    space,
    app,
    helm,
    hasRunNoHook,
    upgrade: (v, ...flags) => deploy(v, atomic, ...flags),
    told: (reason, words = '') =>
      eventually(async () => {
        const events = (await space.events(placeholder)).filter((event) => event.reason === reason);
        expect(events.map(({ message }) => message)).toContainEqual(expect.stringMatching(words));
      }),
    /** The source and all pods are back on the first value, and the release's later hooks never ran. */
    isRolledBack: async ({ mayHaveRunHooks = false } = {}) => {
      const { data } = await space.get('v1', source === 'Secret' ? source : 'ConfigMap', 'web');
      expect(data.v).toBe(source === 'Secret' ? btoa('1') : '1');
      if (!mayHaveRunHooks) await hasRunNoHook();
      const all = Array(app.options.replicas).fill('1');
      await eventually(() => expect([app.values(), app.serving.length]).toEqual([all, all.length]));
    },
  };
}
