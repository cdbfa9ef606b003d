import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { programPath } from '../../../deploy/sandbox/programs.js';
import { folderOf } from '../../support/files.js';
import { eventually, run, SHORT_LIVED } from '../../support/process.js';
import { startTunnels } from '../../support/tunnels.js';
import { world } from './world.js';

const V1 = 'client.authentication.k8s.io/v1';
const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
const WHO_AM_I = `
  import { Transport } from ${JSON.stringify(resolve('dist/kube/transport.js'))};
  const transport = Transport.open({});
  const ask = () => transport.json({ method: 'POST', path: '${REVIEWS}', body: ${JSON.stringify(REVIEW)} });
  const [review] = await Promise.all([ask(), ask(), ask()]).finally(() => transport.close());
  console.log(JSON.stringify(review));`;

const answer = (token = '$TOKEN', apiVersion = V1) =>
  `echo '{"apiVersion":"${apiVersion}","kind":"ExecCredential","status":{"token":"'${token}'"}}'`;
const exec = (more = {}) => ({ exec: { apiVersion: V1, command: './plugin', interactiveMode: 'Never', ...more } });

/** A kubeconfig for the sandbox in `kube/`, beside a plugin, and the means to run both clients from the folder above. */
function setUp({ cluster = {}, user, more = {}, plugin = answer(), env = {}, files = {} }) {
  const { token, port, certificate } = world.sandbox.controlPlane;
  const config = {
    clusters: [
      { name: 'c', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'ca.crt', ...cluster } },
      ...(more.clusters ?? []),
    ],
    users: [{ name: 'u', user: user ?? { token } }, ...(more.users ?? [])],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }, ...(more.contexts ?? [])],
    'current-context': 'x',
  };
  const cwd = folderOf({
    'kube/config': config,
    'kube/ca.crt': readFileSync(certificate),
    'kube/token': `${token}\n`,
    'kube/plugin': `#!/bin/sh\n${plugin}\n`,
    'review.json': REVIEW,
    'whoami.mjs': WHO_AM_I,
    ...files,
  });
  chmodSync(join(cwd, 'kube/plugin'), 0o755);
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: 'kube/config', TOKEN: token, ...env } };
  return {
    options,
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    ours: () => run([process.execPath, ...SHORT_LIVED, 'whoami.mjs'], options),
    kubectl: async () => run([await programPath('kubectl'), 'create', '--raw', REVIEWS, '-f', 'review.json'], options),
  };
}

const userOf = ({ code, stdout, stderr }) => (code === 0 ? JSON.parse(stdout).status.userInfo : stderr);

async function expectSameUser(form, username = 'admin') {
  const { ours, kubectl } = setUp(form);
  const expected = userOf(await kubectl());
  expect(expected).toMatchObject({ username });
  expect(userOf(await ours())).toEqual(expected);
}

describe('a kubeconfig makes us the user that it makes kubectl', () => {
  test.concurrent.each([
    ['with a token file', { user: { tokenFile: 'token' } }],
    ['with a token file beside an old token', { user: { token: 'old', tokenFile: 'token' } }],
    ['with a token file beside a plugin', { user: { tokenFile: 'token', ...exec() }, plugin: 'exit 1' }],
    [
      'with fields left empty',
      { cluster: { 'proxy-url': '' }, user: { token: '', ...exec({ args: null, env: null }) } },
    ],
    [
      'with unfinished entries that it does not use',
      {
        more: {
          clusters: [{ name: 'bare', cluster: {} }],
          users: [{ name: 'lost', user: { tokenFile: 'nowhere' } }],
          contexts: [{ name: 'other', context: { cluster: '', user: '' } }],
        },
      },
    ],
    [
      'among files that are empty, missing, or define the same names',
      {
        env: { KUBECONFIG: 'empty::missing:comment:kube/config:later' },
        files: { empty: '', comment: '# nothing\n', later: { users: [{ name: 'u', user: { token: 'wrong' } }] } },
      },
    ],
    ['with a plugin beside the file', { user: exec() }],
    [
      'with a beta plugin that takes arguments and variables',
      {
        user: exec({
          apiVersion: `${V1}beta1`,
          interactiveMode: undefined,
          args: ['', 'a b'],
          env: [{ name: 'B', value: 'a b' }],
        }),
        plugin: `test "$2" = "$B" && ${answer('$TOKEN', `${V1}beta1`)}`,
      },
    ],
  ])('%s', (_, form) => expectSameUser(form));

  test.concurrent('when it impersonates', () => {
    const as = { as: 'ann', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x.io/team': ['c', 'd'] } };
    return expectSameUser({ user: { tokenFile: 'token', ...as } }, 'ann');
  });

  test.concurrent('behind kubectl proxy, which is sent no credentials', async () => {
    const { options } = setUp({});
    const proxy = spawn(await programPath('kubectl'), ['proxy', '--port=0'], options);
    try {
      const [address] = /127\.0\.0\.1:\d+/.exec(await once(proxy.stdout, 'data'));
      for (const server of [`http://${address}`, address])
        await expectSameUser({ cluster: { server }, user: { token: 'wrong' } });
    } finally {
      proxy.kill();
    }
  });
});

describe('a kubeconfig takes the proxy that kubectl takes', () => {
  let tunnels;
  beforeAll(async () => (tunnels = await startTunnels(world.sandbox.controlPlane.port)));
  afterAll(() => tunnels.stop());
  const named = { server: 'https://cluster.test', 'tls-server-name': 'kubernetes' };

  test.each([
    ['proxy-url', ({ http }) => ({ cluster: { 'proxy-url': `http://${http}` } }), '127.0.0.1'],
    ['SOCKS, to an address', ({ socks }) => ({ cluster: { 'proxy-url': `socks5://${socks}` } }), '127.0.0.1'],
    ['SOCKS, to a name', ({ socks }) => ({ cluster: { ...named, 'proxy-url': `socks5://${socks}` } }), 'cluster.test'],
    ['HTTPS_PROXY', ({ http }) => ({ cluster: named, env: { HTTPS_PROXY: http, NO_PROXY: 'a.test' } }), 'cluster.test'],
    ['none for loopback', ({ http }) => ({ env: { HTTPS_PROXY: `http://${http}` } }), undefined],
  ])('%s', async (_, form, host) => {
    const { ours, kubectl } = setUp(form(tunnels));
    for (const client of [kubectl, ours]) {
      expect(userOf(await client())).toMatchObject({ username: 'admin' });
      expect([...new Set(tunnels.asked.splice(0))]).toEqual(host ? [host] : []);
    }
  });
});

describe('a credential plugin', () => {
  test.concurrent('is told what kubectl tells it', async () => {
    const { ours, kubectl, read } = setUp({
      cluster: { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }] },
      user: exec({ provideClusterInfo: true }),
      plugin: `echo "$KUBERNETES_EXEC_INFO" >> info; ${answer()}`,
    });
    await kubectl();
    expect((await ours()).code).toBe(0);
    const told = read('info')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    expect(told.at(-1)).toEqual(told[0]);
  });

  test.concurrent('runs once more when the server refuses its token, however many requests that hit', async () => {
    const plugin = `if test -e runs; then ${answer()}; else ${answer('revoked')}; fi; echo run >> runs`;
    const { ours, read } = setUp({ user: exec(), plugin });
    expect(userOf(await ours())).toMatchObject({ username: 'admin' });
    expect(read('runs')).toBe('run\nrun\n');
  });

  test.concurrent('shows its prompt on a terminal, and reads the reply', async () => {
    const plugin = `printf 'Token: ' >&2; read typed; ${answer('$typed')}`;
    const { options } = setUp({ user: exec({ interactiveMode: 'Always' }), plugin });
    const terminal = spawn('script', ['-qec', `"${process.execPath}" whoami.mjs`, '/dev/null'], options);
    let screen = '';
    terminal.stdout.on('data', (chunk) => (screen += chunk));
    try {
      await eventually(() => expect(screen).toContain('Token: '));
      terminal.stdin.write(`${options.env.TOKEN}\n`);
      await eventually(() => expect(screen).toContain('"username":"admin"'));
    } finally {
      terminal.kill();
    }
  });

  test.concurrent('is heard and named while it keeps us waiting', async () => {
    const { ours } = setUp({ user: exec(), plugin: `echo 'Open the browser' >&2; sleep 7; ${answer()}` });
    const { code, stderr } = await ours();
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^Open the browser\nWaiting for .*kube\/plugin/)]);
  });

  test.concurrent.each([
    ['is missing', { user: exec({ command: 'no-such-plugin', installHint: 'Ask Ann.' }) }, /not found.*Ask Ann/],
    ['needs a terminal', { user: exec({ interactiveMode: 'Always' }) }, /needs a terminal/],
    ['reads a closed input', { user: exec(), plugin: 'read typed || exit 3' }, /exit code 3/],
    ['prints no credential', { user: exec(), plugin: 'echo hunter2' }, /printed no ExecCredential(?![^]*hunter2)/],
  ])('fails as in kubectl when it %s', async (_, form, message) => {
    const { options, kubectl } = setUp(form);
    expect((await kubectl()).code).toBe(1);
    const { code, stderr } = await world.cli(['setup', '--kubeconfig', join(options.cwd, 'kube/config')]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
  });
});

test.concurrent.each([
  ['token-file', () => ({ 'token-file': 'token' })],
  ['auth-provider', (token) => ({ 'auth-provider': { name: 'gcp', config: { 'access-token': token } } })],
])('a kubeconfig with %s works, though kubectl does not take it', async (_, user) => {
  const { ours } = setUp({ user: user(world.sandbox.controlPlane.token) });
  expect(userOf(await ours())).toMatchObject({ username: 'admin' });
});
