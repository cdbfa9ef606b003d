import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, jest, test } from '@jest/globals';
import { Context } from '@temporalio/activity';
import { notifyActivities } from '../../activities/notify.js';
import { AutoScaling } from '../../activities/refresh/asg/client.js';
import { queryPrometheus } from '../../activities/restart/prometheus.js';
import { Aws } from '../../deploy/sandbox/aws/server.js';
import { download } from '../../worker/dev-server/download.js';
import { issue } from '../support/certificates.js';
import { folderOf } from '../support/files.js';
import { afterTest, serve, vector } from '../support/servers.js';
import { startTunnels } from '../support/tunnels.js';

async function proxyTo(port, variable, kind = 'http') {
  const tunnels = await startTunnels(port);
  afterTest(() => tunnels.stop());
  process.env[variable] = `${kind === 'socks' ? 'socks5' : 'http'}://${tunnels[kind]}`;
  return tunnels;
}

function postWebhook(url) {
  jest.spyOn(Context, 'current').mockReturnValue({ info: { namespace: 'default' } });
  const api = { get: async () => ({ data: { url: btoa(url) } }) };
  const activities = notifyActivities({ api, systemNamespace: 'system', temporalUi: 'http://ui.test' });
  const notification = { event: 'halted', workflowId: 'restart', runId: '1' };
  return activities.postWebhook({ secretName: 'team', key: 'url', format: 'json' }, notification);
}

describe('a webhook', () => {
  test('with a user and a password in its URL gets them as basic auth', async () => {
    const { port, requests } = await serve();
    await postWebhook(`http://ann:p%40ss@127.0.0.1:${port}/hook?team=shop`);
    expect(requests).toMatchObject([
      { url: '/hook?team=shop', headers: { authorization: `Basic ${btoa('ann:p@ss')}` } },
    ]);
    expect(JSON.parse(requests[0].body)).toMatchObject({ event: 'halted' });
  });

  test.each([
    [302, true],
    [401, true],
    [429, false],
    [503, false],
  ])('that answers %i is named without its URL, and is not followed anywhere', async (status, nonRetryable) => {
    const { port, requests } = await serve(() => ({ status, headers: { location: '/elsewhere' } }));
    await expect(postWebhook(`http://ann:hunter2@127.0.0.1:${port}/hook`)).rejects.toMatchObject({
      message: `The webhook in key url of Secret system/team answered ${status}.`,
      nonRetryable,
    });
    expect(requests).toHaveLength(1);
  });

  test('that the proxy cannot reach is reported with the way out', async () => {
    const { url } = await serve(() => ({ status: 503 }));
    process.env.HTTP_PROXY = url;
    await expect(postWebhook('http://hooks.tools/hook')).rejects.toThrow(
      'The webhook in key url of Secret system/team answered 503, through a proxy (to go direct, add its host to NO_PROXY).',
    );
  });

  test('goes through a proxy that opens no tunnel for plain HTTP', async () => {
    const { port, requests } = await serve();
    const { asked } = await proxyTo(port, 'HTTP_PROXY');
    await postWebhook('http://ann:word@hooks.test/hook');
    expect(asked).toEqual(['hooks.test']);
    expect(requests).toMatchObject([{ url: '/hook', headers: { authorization: `Basic ${btoa('ann:word')}` } }]);
  });
});

describe('Prometheus', () => {
  test.each([
    ['http', 'DNS', 'metrics.test'],
    ['socks', 'DNS', 'metrics.test'],
    ['http', 'IP', '0.0.0.0'],
    ['socks', 'IP', '0.0.0.0'],
  ])('is reached through HTTPS_PROXY (%s, by %s), and its certificate is checked', async (kind, type, host) => {
    const { ca, cert, key } = await issue(`${type}:${host}`);
    const { port } = await serve(() => vector(1), { cert, key });
    const { asked } = await proxyTo(port, 'HTTPS_PROXY', kind);
    const prometheusCaFile = join(folderOf({ ca }), 'ca');
    const ask = (at) => queryPrometheus({ prometheusUrl: `https://${at}:${port}`, prometheusCaFile }, 'e');
    expect([await ask(host), asked]).toEqual([{ values: [1] }, [host]]);
    expect((await ask('other.test')).problem).toMatch(/altnames/);
  });

  test.each([
    ['127.0.0.1', ''],
    ['prometheus', ''],
    ['prometheus.monitoring.svc', ''],
    ['prometheus.monitoring.svc.cluster.local', ''],
    ['prometheus.monitoring.svc.cluster.local.', ''],
    ['prometheus.monitoring', '.monitoring'],
  ])('at %s, with NO_PROXY=%s, is reached directly', async (host, exceptions) => {
    const { port } = await serve(() => vector(1));
    const { asked } = await proxyTo(port, 'HTTP_PROXY');
    process.env.NO_PROXY = exceptions;
    const answer = await queryPrometheus({ prometheusUrl: `http://${host}:${port}` }, 'e');
    expect([answer, asked]).toEqual([{ values: [1] }, []]);
  });

  test('that the proxy cannot reach is reported with the way out, and without the password of the proxy', async () => {
    const { port } = await serve(() => ({ status: 503 }));
    process.env.HTTP_PROXY = `http://ann:hunter2@127.0.0.1:${port}`;
    expect(await queryPrometheus({ prometheusUrl: `http://prometheus.monitoring:${port}` }, 'e')).toEqual({
      problem: 'Prometheus answered 503, through a proxy (to go direct, add prometheus.monitoring to NO_PROXY)',
    });
  });

  test('behind a proxy that never answers is given up on', async () => {
    const { server, port } = await serve();
    process.env.HTTPS_PROXY = `http://127.0.0.1:${port}`;
    const deadline = new AbortController();
    jest.spyOn(AbortSignal, 'timeout').mockReturnValue(deadline.signal);
    const answer = queryPrometheus({ prometheusUrl: `https://metrics.test:${port}` }, 'e');
    const [, socket] = await Promise.race([once(server, 'connect'), answer.then(() => [])]);
    afterTest(() => socket?.destroy());
    deadline.abort();
    expect((await answer).problem).toMatch(/^Prometheus did not answer within 10s, through a proxy/);
  });
});

test('Auto Scaling and STS are each reached as the proxy variables say', async () => {
  const aws = new Aws();
  await aws.start();
  afterTest(() => aws.stop());
  aws.addGroup('pool');
  const { port } = new URL(aws.endpoint);
  const { asked } = await proxyTo(port, 'HTTP_PROXY');
  process.env.AWS_ENDPOINT_URL_AUTO_SCALING = `http://autoscaling.test:${port}`;
  process.env.AWS_ENDPOINT_URL_STS = `http://sts.test:${port}`;
  const hostsAsked = async () => {
    expect(await new AutoScaling('eu-west-1', 'arn:role').groups({ name: 'pool' })).toMatchObject([{ name: 'pool' }]);
    return asked.splice(0);
  };
  expect(await hostsAsked()).toEqual(['sts.test', 'autoscaling.test']);
  process.env.NO_PROXY = 'sts.test';
  expect(await hostsAsked()).toEqual(['autoscaling.test']);
});

test('a program is downloaded through the proxy, also after a redirect', async () => {
  const { port } = await serve(({ url }) => {
    if (url === '/tool') return { status: 302, headers: { location: `http://store.test:${port}/blob` } };
    return { body: url === '/sums' ? createHash('sha256').update('program').digest('hex') : 'program' };
  });
  const { asked } = await proxyTo(port, 'HTTP_PROXY');
  const [base, folder] = [`http://maker.test:${port}`, folderOf()];
  await download({ url: `${base}/tool`, checksums: `${base}/sums` }, 'tool', folder);
  expect([readFileSync(join(folder, 'tool'), 'utf8'), asked]).toEqual([
    'program',
    ['maker.test', 'maker.test', 'store.test'],
  ]);
});
