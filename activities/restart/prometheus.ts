/** Instant queries to Prometheus, or to anything that serves its HTTP API. */
import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { egressProxyFor } from '../../kube/kubeconfig/egress.js';
import type { Answer } from '../../model/checks/readings.js';
import { formatDuration, SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { truncate } from '../../model/text.js';
import { post } from '../post.js';
import { withAccess, type AccessFlags } from './prometheus-access.js';

export interface PrometheusFlags extends AccessFlags {
  prometheusUrl?: string;
  prometheusTrustAnnotations?: boolean;
}

const TIMEOUT = 10 * SECOND;
const LARGEST_ANSWER = 4 * 2 ** 20;
const LONGEST_PROBLEM = 300;

const sampleSchema = z.tuple([z.number(), z.string()]).transform(([, text]) => Number(text.replace('Inf', 'Infinity')));
const resultSchema = z.discriminatedUnion('resultType', [
  z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: sampleSchema.optional() })) }),
  z.object({ resultType: z.literal('scalar'), result: sampleSchema }),
  z.object({ resultType: z.enum(['matrix', 'string']) }),
]);
const successSchema = z.object({
  data: resultSchema,
  warnings: z.array(z.string()).nullish(),
  /** What a cluster of VictoriaMetrics says in place of a warning. */
  isPartial: z.boolean().optional(),
});
const bodySchema = z.union([successSchema, z.object({ error: z.string() })]);

/** Asks about now, or about `time`. Whatever goes wrong is an answer too, and an inconclusive one. */
export async function queryPrometheus(flags: PrometheusFlags, query: string, time?: number): Promise<Answer> {
  if (flags.prometheusUrl === undefined) return { problem: 'the worker has no --prometheus-url' };
  const url = new URL(flags.prometheusUrl);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/api/v1/query`;
  const signal = AbortSignal.timeout(TIMEOUT);
  let route = '';
  try {
    route = describeRoute(url);
    const form = { query, ...(time !== undefined && { time: String(time / SECOND) }) };
    const response = await askUncached(flags, url, form, signal);
    return answerOf(response, await readBody(response), route);
  } catch (error) {
    if (signal.aborted) return { problem: `Prometheus did not answer within ${formatDuration(TIMEOUT)}${route}` };
    // Node gives the failure to reach a name with several addresses a code, and no message.
    const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
    return { problem: truncate(`Prometheus cannot be queried (${cause})`, LONGEST_PROBLEM) + route };
  }
}

/** `prometheus.monitoring` looks like any outside name, and a proxy that cannot find it does not say so. */
function describeRoute(url: URL): string {
  return egressProxyFor(url) ? `, through a proxy (to go direct, add ${url.hostname} to NO_PROXY)` : '';
}

/**
 * Without `nocache`, VictoriaMetrics answers for 30 s ago, when the new pods may not have run. Prometheus passes over
 * a parameter that it does not know, but Google's refuses it.
 */
async function askUncached(
  flags: AccessFlags,
  url: URL,
  form: Record<string, string>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const ask = async (fields: Record<string, string>): Promise<IncomingMessage> => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    return post(url, await withAccess(flags, url, { headers, body: new URLSearchParams(fields).toString(), signal }));
  };
  const response = await ask({ ...form, nocache: '1' });
  if (response.statusCode !== 400) return response;
  response.destroy();
  return ask(form);
}

async function readBody(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk as string;
    if (body.length > LARGEST_ANSWER) throw new PlainError('the answer is over 4 MiB, so aggregate the query');
  }
  return body;
}

function answerOf({ statusCode, headers }: IncomingMessage, text: string, route: string): Answer {
  // The body of a refusal may quote the credentials.
  const isReadable = statusCode !== 401 && statusCode !== 403 && headers['content-type']?.includes('json');
  const body = isReadable ? bodySchema.safeParse(JSON.parse(text)).data : undefined;
  if (body && 'error' in body)
    return { problem: truncate(`Prometheus answered ${statusCode} (${body.error})`, LONGEST_PROBLEM) };
  if (statusCode !== 200) return { problem: `Prometheus answered ${statusCode}${route}` };
  if (!body) return { problem: `--prometheus-url does not lead to the API of Prometheus${route}` };
  const gap = whyPartial(body);
  if (gap !== undefined) return { problem: truncate(`Prometheus gave a partial answer (${gap})`, LONGEST_PROBLEM) };
  const { data } = body;
  if (data.resultType === 'scalar') return { values: [data.result] };
  // A native histogram has no value.
  if (data.resultType === 'vector') return { values: data.result.map(({ value }) => value ?? NaN) };
  return { problem: `the query gives a ${data.resultType}, not a number` };
}

/** The series that are missing may be the failing ones. Thanos lists advice on style among its warnings too. */
function whyPartial({ warnings, isPartial }: z.output<typeof successSchema>): string | undefined {
  if (isPartial) return 'a storage node did not answer';
  return warnings?.find((warning) => !warning.startsWith('PromQL info:'));
}
