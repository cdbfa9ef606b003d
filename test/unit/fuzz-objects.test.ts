import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parseStatus } from '../../client/temporal/stored-status.js';
import { budget, workload } from '../../deploy/sandbox/objects.js';
import { KubeError } from '../../kube/errors.js';
import { parseAnnotatorConfig } from '../../model/annotator/config.js';
import { stagedSetSchema } from '../../model/apply/set.js';
import { historySchema } from '../../model/source/history.js';
import { isZodError, PlainError } from '../../model/errors.js';
import { budgetSchema } from '../../model/kube/budget.js';
import { podSchema } from '../../model/kube/pod.js';
import { parseWorkload } from '../../model/workload/workload.js';
import { parseAnnotated } from '../../model/inspect/annotated.js';
import { configSchema } from '../../model/policy/policy.js';
import { refreshableSchema } from '../../model/refresh/request.js';
import { recordSchema } from '../../model/restart/record/record.js';
import { readSignal, SIGNALS } from '../../model/status/control.js';
import { controlRequestSchema } from '../../model/status/schemas.js';
import { parseReview } from '../../worker/admission/review.js';
import { damaged, expectNoSlip, fuzz, mutationsOf } from '../support/fuzz.js';
import { reviewOf } from '../support/reviews.js';

const ANNOTATOR = {
  targets: [{ kind: 'Deployment|Secret', name: 'a*', labelSelector: '!b' }],
  resources: [{}],
  fieldSpecs: [{ path: 'spec/template/metadata/annotations', create: true }],
  prefix: 'example.com',
};
const STORED = JSON.parse(readFileSync('test/fixtures/releases/0.1.0/objects.json', 'utf8'));
const stored = (kind) => STORED.filter((object) => object.kind === kind);
const AT = '2027-01-04T08:00:00Z';
const REQUEST = { control: 'skip', gate: 'budget', by: 'ada', reason: 'an outage', overrideFreeze: true };
const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
const WORKLOADS = KINDS.map((kind) => ({
  ...workload(kind, 'web'),
  metadata: { name: 'web', annotations: { 'reloader.stakater.com/auto': 'true' } },
  status: { replicas: 2, conditions: [{ type: 'Progressing', status: 'True', lastUpdateTime: AT }] },
}));
const POD = {
  metadata: { name: 'web-1', creationTimestamp: AT, ownerReferences: [{ apiVersion: 'v1', kind: 'A', name: 'a' }] },
  spec: WORKLOADS[0].spec.template.spec,
  status: {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: AT }],
    containerStatuses: [{ name: 'app', restartCount: 1, state: { running: { startedAt: AT } } }],
  },
};
const POLICY = {
  metadata: { name: 'a' },
  spec: { freezes: [{ from: AT, until: '2028-01-01T00:00:00Z' }], checks: [{ name: 'a', query: 'up', max: 1 }] },
};
const STATUS = {
  target: 'a/b',
  namespace: 'c',
  phase: 'Paused',
  reason: 'Frozen',
  message: '',
  progress: { done: 0, total: 1 },
};
const STAGED = {
  ...{ format: 1, name: 'a', dryRun: false, force: false, prune: true, wait: true, timeout: 1, wordings: ['a'] },
  members: [{ apiVersion: 'v1', kind: 'Secret', namespace: 'a', name: 'b', json: '{}' }],
};

function readWorkload(raw) {
  for (const kind of KINDS) parseWorkload('apps/v1', kind, raw);
  parseWorkload('argoproj.io/v1alpha1', 'Rollout', raw);
  parseAnnotated('apps/v1', 'Deployment', raw);
}

/** The worker stores what it has read, so that must fit the schema of the store. */
function readSignals(payload) {
  for (const request of SIGNALS.flatMap((control) => readSignal(control, payload) ?? [])) {
    expect(controlRequestSchema.safeParse(request).error).toBeUndefined();
    const texts = [request.by, request.reason].filter((text) => text !== undefined);
    expect(texts.filter((text) => text.length > 200 || !text.isWellFormed())).toEqual([]);
  }
}

test.each([
  ['a record', recordSchema.parse, stored('RestartRecord')],
  ['a history', historySchema.parse, stored('ConfigHistory')],
  ['a policy', (raw) => expectNoSlip(configSchema.parse(raw).problems), [...stored('AutoApplyConfig'), POLICY]],
  ['a staged set', stagedSetSchema.parse, [STAGED]],
  ['a workload', readWorkload, WORKLOADS],
  ['a pod', podSchema.parse, [POD]],
  ['a budget', budgetSchema.parse, [budget('web', { maxUnavailable: '25%' })]],
  [
    'a node pool',
    refreshableSchema.parse,
    [
      {
        metadata: {
          name: 'a',
          annotations: { 'alpha.giantswarm.io/instance-refresh-min-healthy-percentage': '90' },
        },
        spec: { provider: { region: 'eu-west-1' } },
      },
    ],
  ],
  ["an annotator's config", (raw) => parseAnnotatorConfig(raw, 'config'), [ANNOTATOR]],
  ["a signal's payload", readSignals, [REQUEST, 'budget']],
  [
    "a workflow's memo",
    (raw) =>
      expect(parseStatus(raw, { workflowId: 'a', status: { name: 'FAILED' } }).phase).toEqual(expect.any(String)),
    [{ ...STATUS, requests: [{ ...REQUEST, at: AT }], causes: [{ source: 'secret/a', keys: ['b'] }] }],
  ],
  [
    "the API server's refusal",
    (raw) => expect(KubeError.from(422, raw).code).toEqual(expect.any(Number)),
    [{ code: 422, message: 'no', details: { causes: [{ field: 'a', message: 'b' }] } }],
  ],
])('%s, however damaged, gives a result or a clear error', (_, parse, samples) => {
  fuzz(damaged(samples), parse, (error) => error instanceof PlainError || isZodError(error));
});

const REVIEWS = [reviewOf('shop', POD), reviewOf('shop', { ...POD, metadata: { namespace: 'shop' } })];
const REVIEW_TOKENS = ['{', '}', '[', ']', '"', '\\', ',', ':', 'null', ' ', 'a', '"namespace":"other",', '{"a":'];

test.each([
  ['damaged', damaged(REVIEWS).map((review) => JSON.stringify(review) ?? '')],
  [
    'garbled',
    mutationsOf(
      REVIEWS.map((review) => JSON.stringify(review)),
      REVIEW_TOKENS,
    ),
  ],
])('an admission review, however %s, is refused or is of a pod in its own namespace', (_, texts) => {
  fuzz(texts, (text) => {
    const review = parseReview(text);
    if (review.type === 'refused') throw new PlainError(review.cause);
    expect(review.pod.metadata.namespace || review.namespace).toBe(JSON.parse(text).request.namespace);
  });
});

test('a reason that is too long is cut between characters', () => {
  expect(readSignal('pause', { reason: '😀'.repeat(150) }).reason).toBe(`${'😀'.repeat(99)}…`);
});
