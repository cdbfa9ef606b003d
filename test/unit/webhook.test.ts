import { request } from 'node:https';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { HOUR, MINUTE } from '../../model/duration.js';
import { whyUnversioned } from '../../model/inspect/webhook.js';
import { VERSIONED_LABEL } from '../../model/policy/versioning.js';
import { certificatesIn, isDue, issue, toTrust, usable } from '../../worker/admission/certificate.js';
import { hostOf } from '../../worker/admission/registration.js';
import { MAX_BYTES, MAX_DEPTH } from '../../worker/admission/review.js';
import { ReviewServer } from '../../worker/admission/server.js';
import { freePort } from '../../worker/dev-server/daemon.js';
import { eventually, rollkeeper } from '../support/process.js';
import { post, reviewOf } from '../support/reviews.js';

const HOST = '127.0.0.1';
const DAY = 24 * HOUR;
const POD = { metadata: { generateName: 'web-' }, spec: { containers: [{ env: [{ value: 'hunter2' }] }] } };
const REVIEW = reviewOf('shop', POD);
const ALLOWED = { uid: 'a-uid', allowed: true };

let server, url, ca, send, mutate, outcomes, logs;

beforeAll(async () => {
  const [port, pair] = [await freePort(), await issue(HOST, Date.now())];
  server = new ReviewServer({
    mutate: (...args) => mutate(...args),
    log: pino({}, { write: (line) => (logs += line) }),
    onReview: (outcome) => outcomes.push(outcome),
  });
  server.present(pair);
  await server.listen({ host: HOST, port });
  [url, ca] = [`https://${HOST}:${port}/any/path?timeout=3s`, pair.cert];
  send = (body, options) => post(url, ca, body, options);
});
beforeEach(() => {
  [outcomes, logs, mutate] = [[], '', async () => []];
});
afterAll(() => server.close());

const answerTo = async (review) => JSON.parse((await send(review)).text).response;
const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));

test('the decision gets the pod, and its patch is the answer', async () => {
  mutate = async (review) => [{ op: 'add', path: '/seen', value: review }];
  const { patch, ...rest } = await answerTo(reviewOf('shop', POD, { dryRun: true }));
  expect(JSON.parse(atob(patch))[0].value).toEqual({ namespace: 'shop', pod: POD, dryRun: true });
  expect([rest, outcomes]).toEqual([{ ...ALLOWED, patchType: 'JSONPatch' }, ['patched']]);
});

test('a pod is let through when the decision throws, and the log does not quote it', async () => {
  mutate = ({ pod }) => {
    throw new TypeError(JSON.stringify(pod));
  };
  expect([await answerTo(REVIEW), outcomes]).toEqual([ALLOWED, ['failed']]);
  expect([logs.includes('TypeError'), logs.includes('hunter2')]).toEqual([true, false]);
});

test('a pod is let through when the decision never comes, and the decision is told', async () => {
  let told;
  mutate = (_, signal) => new Promise(() => (told = signal));
  expect([await answerTo(REVIEW), outcomes, told.aborted]).toEqual([ALLOWED, ['late'], true]);
});

test('a review at the limits is answered, and brackets in its strings do not count', async () => {
  const text = JSON.stringify(reviewOf('shop', { ...POD, deep: nested(MAX_DEPTH - 3), text: '\\"['.repeat(500) }));
  expect([await answerTo(text.padEnd(MAX_BYTES)), outcomes]).toEqual([ALLOWED, ['unchanged']]);
});

const OVERSIZED = JSON.stringify(REVIEW).padEnd(MAX_BYTES + 1);
test.each([
  ['is not JSON', '{"hunter2', 400, 'not a JSON object'],
  ['has no request', { ...REVIEW, request: undefined }, 400, 'its request is missing'],
  ['is of an update', reviewOf('shop', POD, { operation: 'UPDATE' }), 400, 'request.operation'],
  ['is of a real ConfigMap', reviewOf('shop', POD, { kind: { kind: 'ConfigMap' } }), 400, 'neither a pod nor'],
  ['has a path for a namespace', reviewOf('../other', POD), 400, 'request.namespace'],
  ['has a pod of another namespace', reviewOf('shop', { metadata: { namespace: 'bank' } }), 400, 'another namespace'],
  ['is nested too deeply', reviewOf('shop', { ...POD, deep: nested(MAX_DEPTH - 2) }), 400, 'levels deep'],
  ['is too large', OVERSIZED, 413, 'larger than'],
  ['is too large and does not say so', OVERSIZED, 413, 'larger than', { headers: { 'transfer-encoding': 'chunked' } }],
  ['is not posted', '', 405, 'not a POST', { method: 'GET' }],
])('a review that %s is refused before any decision', async (...[, body, status, cause, options]) => {
  let isAsked = false;
  mutate = async () => ((isAsked = true), []);
  const answer = await send(body, options);
  expect(answer).toMatchObject({ status, text: expect.stringContaining(cause) });
  expect([outcomes, isAsked, (answer.text + logs).includes('hunter2')]).toEqual([['refused'], false, false]);
});

test('callers that never finish are refused before they fill the memory, and what they held is freed', async () => {
  const [statuses, callers] = [[], []];
  const call = () => {
    const caller = request(url, { method: 'POST', ca, agent: false });
    caller.on('error', () => {}).on('response', ({ statusCode }) => statuses.push(statusCode));
    caller.setHeader('connection', 'keep-alive').write(Buffer.alloc(MAX_BYTES));
    return caller;
  };
  await eventually(() => {
    callers.push(call(), call(), call());
    expect(statuses).toContain(503);
  });
  for (const caller of callers) caller.destroy();
  await eventually(async () => expect((await send(JSON.stringify(REVIEW).padEnd(MAX_BYTES))).status).toBe(200));
});

test.each([
  ['--webhook-url', 'http://127.0.0.1:1', 'Write it as https://'],
  ['--webhook-url', 'https://127.0.0.1:1/?a=b', 'no user, query or fragment'],
  ['--webhook-bind-address', '0', 'other than 0'],
])('%s %s is bad usage', async (flag, value, message) => {
  const result = await rollkeeper(['worker', '--versioned-config', '--kubeconfig', '/dev/null', flag, value]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test.each([undefined, 'https://127.0.0.1:9443', 'https://[::1]:9443/a', 'https://Hook.example.com'])(
  'a certificate for the URL %s is good for that host alone',
  async (webhookUrl) => {
    const host = hostOf({ systemNamespace: 'own', webhookUrl });
    const pair = await issue(host, Date.now());
    expect([!!usable(pair, host, Date.now()), usable(pair, 'other.own.svc', Date.now())]).toEqual([true, undefined]);
  },
);

test('a certificate is due after eight months, and of no use after twelve or with another key', async () => {
  const now = Date.now();
  const [pair, other] = [await issue(HOST, now), await issue(HOST, now)];
  expect([240, 245].map((days) => isDue(usable(pair, HOST, now), now + days * DAY))).toEqual([false, true]);
  expect([usable(pair, HOST, now + 366 * DAY), usable({ ...pair, key: other.key }, HOST, now)]).toEqual([
    undefined,
    undefined,
  ]);
});

test('an earlier certificate is trusted for ten minutes more, and what is no certificate not at all', async () => {
  const now = Date.now();
  const [old, current] = [usable(await issue(HOST, now - DAY), HOST, now), usable(await issue(HOST, now), HOST, now)];
  const trusted = certificatesIn(`junk${old.cert}${old.cert.slice(0, 200)}\n-----END CERTIFICATE-----`);
  expect(toTrust(current, trusted, now + 9 * MINUTE)).toEqual([current.cert, old.cert]);
  expect(toTrust(current, trusted, now + 11 * MINUTE)).toEqual([current.cert]);
});

test("the leader's word that the webhook is reachable lapses after three minutes", () => {
  const why = (now) => whyUnversioned({ [VERSIONED_LABEL]: 'true' }, { isReachable: true, at: 0 }, now);
  expect([why(3 * MINUTE), why(7 * MINUTE)]).toEqual([undefined, expect.stringContaining('for 7 minutes')]);
});
