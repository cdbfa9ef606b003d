import { createHash, createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { queryPrometheus } from '../../activities/restart/prometheus.js';
import { renderChart } from '../../deploy/helm.js';
import { objectsIn } from '../support/chart.js';
import { folderOf } from '../support/files.js';
import { rollkeeper } from '../support/process.js';
import { afterTest, serve, vector } from '../support/servers.js';
import { startTunnels } from '../support/tunnels.js';

const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body));

async function answerFrom(backend, flags = {}) {
  return queryPrometheus({ prometheusUrl: (await serve(backend)).url, ...flags }, 'e');
}

describe('an answer', () => {
  const COUNTER = 'PromQL info: metric might not be a counter, name does not end in _total';

  test.each([
    [
      { warnings: ['store 10.0.0.7 is down'] },
      { problem: 'Prometheus gave a partial answer (store 10.0.0.7 is down)' },
    ],
    [{ warnings: [COUNTER, 'no stores matched'] }, { problem: 'Prometheus gave a partial answer (no stores matched)' }],
    [{ isPartial: true }, { problem: 'Prometheus gave a partial answer (a storage node did not answer)' }],
    [{ warnings: [COUNTER] }, { values: [0] }],
    [{ infos: [COUNTER], warnings: [], isPartial: false }, { values: [0] }],
    [{ warnings: null }, { values: [0] }],
  ])('with %j is %j', async (more, expected) => {
    expect(await answerFrom(() => vector(0, more))).toEqual(expected);
  });

  test('is of the present from a server that hides the last 30 s, as VictoriaMetrics does', async () => {
    const [present, past] = [0.5, 0.01];
    expect(await answerFrom((request) => vector(formOf(request).nocache ? present : past))).toEqual({ values: [0.5] });
  });

  test("comes from a server that refuses unknown parameters, as Google's does", async () => {
    const strict = (request) => (Object.keys(formOf(request)).join() === 'query' ? vector(1) : { status: 400 });
    expect(await answerFrom(strict)).toEqual({ values: [1] });
  });

  test('that refuses the credentials is not quoted, since it may quote them', async () => {
    const prometheusTokenFile = join(folderOf({ token: 'hunter2' }), 'token');
    const echo = ({ headers }) => ({ status: 401, body: { error: `bad ${headers.authorization}` } });
    expect(await answerFrom(echo, { prometheusTokenFile })).toEqual({ problem: 'Prometheus answered 401' });
  });
});

describe('a query', () => {
  test('names its tenant, and takes up a new password', async () => {
    const { url, requests } = await serve(() => vector(1));
    const folder = folderOf({ username: 'ann\n', password: 'old' });
    const flags = {
      prometheusUrl: url,
      prometheusTenant: 'shop|cart',
      prometheusUsernameFile: join(folder, 'username'),
      prometheusPasswordFile: join(folder, 'password'),
    };
    await queryPrometheus(flags, 'e');
    writeFileSync(flags.prometheusPasswordFile, 'n:ew\n');
    await queryPrometheus(flags, 'e');
    expect(requests.map(({ headers }) => [headers['x-scope-orgid'], headers.authorization])).toEqual([
      ['shop|cart', `Basic ${btoa('ann:old')}`],
      ['shop|cart', `Basic ${btoa('ann:n:ew')}`],
    ]);
  });

  test('still takes a user and a password from the URL', async () => {
    const { port, requests } = await serve(() => vector(1));
    await queryPrometheus({ prometheusUrl: `http://ann:word@127.0.0.1:${port}` }, 'e');
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa('ann:word')}`);
  });

  /** Signature Version 4, worked out from what arrived and without the SDK. */
  function authorizationFor({ url, headers, body }, { key, secret, region }) {
    const sha256 = (text) => createHash('sha256').update(text).digest('hex');
    const signed = /SignedHeaders=([^,]*)/.exec(headers.authorization)?.[1] ?? '';
    const lines = signed.split(';').map((name) => `${name}:${headers[name]}\n`);
    const canonical = ['POST', url, '', lines.join(''), signed, sha256(body)].join('\n');
    const scope = [headers['x-amz-date']?.slice(0, 8) ?? '', region, 'aps', 'aws4_request'];
    const text = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope.join('/'), sha256(canonical)].join('\n');
    const signature = [...scope, text]
      .reduce((derived, part) => createHmac('sha256', derived).update(part).digest(), `AWS4${secret}`)
      .toString('hex');
    return `AWS4-HMAC-SHA256 Credential=${key}/${scope.join('/')}, SignedHeaders=${signed}, Signature=${signature}`;
  }

  test("is signed for Amazon's Prometheus", async () => {
    const { url, requests } = await serve(() => vector(1));
    const flags = { prometheusUrl: `${url}/workspaces/ws-1/`, prometheusSigv4Region: 'eu-west-1' };
    expect(await queryPrometheus(flags, 'up{pod=~"a|b"} + 1')).toEqual({ values: [1] });
    const [request] = requests;
    expect(request.headers.authorization).toBe(
      authorizationFor(request, { key: 'dummy', secret: 'dummy', region: 'eu-west-1' }),
    );
    expect(request.headers.authorization).toMatch(/SignedHeaders=\S*host;/);
  });

  test("is signed as a service account's role, which is assumed once and through the proxy", async () => {
    const credentials = `<AccessKeyId>assumed</AccessKeyId><SecretAccessKey>lent</SecretAccessKey>
      <SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>`;
    const result = `<AssumeRoleWithWebIdentityResult><Credentials>${credentials}</Credentials></AssumeRoleWithWebIdentityResult>`;
    const sts = await serve(() => ({ headers: {}, body: `<Response>${result}</Response>` }));
    const proxy = await startTunnels(sts.port);
    afterTest(() => proxy.stop());
    Object.assign(process.env, {
      AWS_ACCESS_KEY_ID: '',
      AWS_ENDPOINT_URL: `http://sts.test:${sts.port}`,
      AWS_ROLE_ARN: 'arn:aws:iam::000000000000:role/dummy',
      AWS_WEB_IDENTITY_TOKEN_FILE: join(folderOf({ token: 'dummy' }), 'token'),
      HTTP_PROXY: proxy.http,
    });
    const { url, requests } = await serve(() => vector(1));
    for (const query of ['a', 'b'])
      await queryPrometheus({ prometheusUrl: url, prometheusSigv4Region: 'us-east-2' }, query);
    expect(proxy.asked).toEqual(['sts.test']);
    expect(requests[1].headers).toMatchObject({
      authorization: authorizationFor(requests[1], { key: 'assumed', secret: 'lent', region: 'us-east-2' }),
      'x-amz-security-token': 'session',
    });
  });
});

describe('the settings', () => {
  async function podFor(prometheus) {
    const objects = objectsIn(await renderChart({ prometheus }));
    return objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'rollkeeper').spec.template
      .spec;
  }
  const flagsOf = ({ containers }) => containers[0].args.filter((arg) => arg.startsWith('--prometheus'));

  test('come from the chart, with the secrets as files', async () => {
    const pod = await podFor({ tenant: 'shop', basicAuthSecret: 'mimir' });
    expect(flagsOf(pod)).toEqual([
      '--prometheus-tenant=shop',
      '--prometheus-username-file=/etc/rollkeeper/prometheus/username',
      '--prometheus-password-file=/etc/rollkeeper/prometheus/password',
    ]);
    expect(pod.volumes[0].projected.sources.map(({ secret }) => `${secret.name}/${secret.items[0].key}`)).toEqual([
      'mimir/username',
      'mimir/password',
    ]);
    expect(flagsOf(await podFor({ sigv4Region: 'eu-west-1' }))).toEqual(['--prometheus-sigv4-region=eu-west-1']);
    await expect(podFor({ tokenSecret: 'a', sigv4Region: 'eu-west-1' })).rejects.toThrow('only one of');
  });

  test.each([
    [['--prometheus-username-file', 'LICENSE'], /need each other/],
    [['--prometheus-token-file', 'LICENSE', '--prometheus-sigv4-region', 'eu-west-1'], /cannot be used with/],
    [['--prometheus-token-file', 'LICENSE', '--prometheus-password-file', 'LICENSE'], /cannot be used with/],
  ])('%j are refused', async (flags, cause) => {
    const env = { KUBECONFIG: join(folderOf(), 'none') };
    expect(await rollkeeper(['worker', ...flags], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(cause),
    });
  });
});
