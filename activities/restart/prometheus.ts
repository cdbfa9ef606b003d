/** Instant queries to Prometheus, or to anything that serves its HTTP API. */
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { z } from 'zod';
import type { Answer } from '../../model/checks/readings.js';
import { formatDuration, SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import { truncate } from '../../model/text.js';

export interface PrometheusFlags {
  prometheusUrl?: string;
  prometheusTokenFile?: string;
  prometheusCaFile?: string;
}

const TIMEOUT = 10 * SECOND;
const LARGEST_ANSWER = 4 * 2 ** 20;

const sampleSchema = z.tuple([z.number(), z.string()]).transform(([, text]) => Number(text.replace('Inf', 'Infinity')));
const resultSchema = z.discriminatedUnion('resultType', [
  z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: sampleSchema.optional() })) }),
  z.object({ resultType: z.literal('scalar'), result: sampleSchema }),
  z.object({ resultType: z.enum(['matrix', 'string']) }),
]);
const bodySchema = z.union([z.object({ data: resultSchema }), z.object({ error: z.string() })]);

/** Asks about now, or about `time`. Whatever goes wrong is an answer too, and an inconclusive one. */
export async function queryPrometheus(flags: PrometheusFlags, query: string, time?: number): Promise<Answer> {
  const { prometheusUrl } = flags;
  if (prometheusUrl === undefined) return { problem: 'the worker has no --prometheus-url' };
  const signal = AbortSignal.timeout(TIMEOUT);
  try {
    const form = new URLSearchParams({ query, ...(time !== undefined && { time: String(time / SECOND) }) });
    const response = await post(prometheusUrl, flags, form, signal);
    return answerOf(response, await readBody(response));
  } catch (error) {
    if (signal.aborted) return { problem: `Prometheus did not answer within ${formatDuration(TIMEOUT)}` };
    // Node gives the failure to reach a name with several addresses a code, and no message.
    const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
    return { problem: truncate(`Prometheus cannot be queried (${cause})`, 300) };
  }
}

/** The files are read each time, since tokens are rotated. No redirect is followed, so the token goes nowhere else. */
async function post(
  base: string,
  flags: PrometheusFlags,
  form: URLSearchParams,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const { prometheusTokenFile, prometheusCaFile } = flags;
  const token = prometheusTokenFile && (await readFile(prometheusTokenFile, 'utf8')).trim();
  const ca = prometheusCaFile && (await readFile(prometheusCaFile));
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/api/v1/query`;
  const headers = {
    'content-type': 'application/x-www-form-urlencoded',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const request = (url.protocol === 'https:' ? https : http).request(url, { method: 'POST', headers, ca, signal });
  request.end(form.toString());
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

async function readBody(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk as string;
    if (body.length > LARGEST_ANSWER) throw new PlainError('the answer is over 4 MiB, so aggregate the query');
  }
  return body;
}

function answerOf({ statusCode, headers }: IncomingMessage, text: string): Answer {
  const body = headers['content-type']?.includes('json') ? bodySchema.safeParse(JSON.parse(text)).data : undefined;
  if (body && 'error' in body) return { problem: truncate(`Prometheus answered ${statusCode} (${body.error})`, 300) };
  if (statusCode !== 200) return { problem: `Prometheus answered ${statusCode}` };
  if (!body) return { problem: '--prometheus-url does not lead to the API of Prometheus' };
  const { data } = body;
  if (data.resultType === 'scalar') return { values: [data.result] };
  // A native histogram has no value.
  if (data.resultType === 'vector') return { values: data.result.map(({ value }) => value ?? NaN) };
  return { problem: `the query gives a ${data.resultType}, not a number` };
}
