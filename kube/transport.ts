import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../model/backoff.js';
import { SECOND } from '../model/duration.js';
import { messageOf } from '../model/errors.js';
import { hasCode, KubeError } from './errors.js';
import { parseJson } from './json-stream.js';
import { Credentials, NO_CREDENTIALS } from './kubeconfig/credentials.js';
import { impersonationOf } from './kubeconfig/impersonation.js';
import { loadContext, type ClusterOptions, type Context } from './kubeconfig/load.js';

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  /** Sent as JSON, or as it is if it is a Buffer. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** The longest silence to put up with, before or during the reply. */
  timeout?: number;
}

export interface TransportOptions extends ClusterOptions {
  timeout?: number;
  /** Hears from a credential plugin that has no terminal. The default is stderr. */
  tell?: (line: string) => void;
}

const ATTEMPTS = 3;
const RETRY = { first: 100, longest: 2 * SECOND };

/** Sends raw JSON to the API server, so that no field is dropped, with a deadline on every request. */
export class Transport {
  private constructor(
    private readonly context: Context,
    private readonly credentials: Credentials,
    private readonly defaults: Pick<Request, 'headers' | 'signal' | 'timeout'>,
  ) {}

  static open({ timeout = 15 * SECOND, tell = console.error, ...options }: TransportOptions): Transport {
    const context = loadContext(options);
    return new Transport(context, new Credentials(context, tell), { timeout });
  }

  get server(): string {
    return this.context.cluster.server;
  }

  /** The namespace of the current context. */
  get namespace(): string {
    return this.context.namespace;
  }

  /** The same connections, with other defaults for every request. */
  with(defaults: Transport['defaults']): Transport {
    return new Transport(this.context, this.credentials, { ...this.defaults, ...defaults });
  }

  close(): void {
    this.credentials.close();
  }

  json(request: Request): Promise<unknown> {
    return this.send(request, async (chunks) => parseJson(await collect(chunks)));
  }

  text(request: Request): Promise<string> {
    return this.send(request, async (chunks) => Buffer.concat(await collect(chunks)).toString());
  }

  /**
   * Passes the body of a successful reply to `read`. A write is sent again only when the server is known
   * to have turned it away: after a lost reply it may have taken effect, and the caller must look.
   */
  async send<T>(request: Request, read: (chunks: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    const full = { ...this.defaults, ...request, headers: { ...this.defaults.headers, ...request.headers } };
    for (let attempt = 1, wasReady = false; ; attempt++) {
      let pause = backoff(attempt - 1, RETRY);
      try {
        const response = await this.exchange(full);
        const code = response.statusCode ?? 0;
        if (code < 300) return await read(this.chunks(response, full));
        pause = Math.min(Number(response.headers['retry-after']) * SECOND || pause, RETRY.longest);
        throw KubeError.from(code, await collect(this.chunks(response, full)).then(parseJson).catch(String));
      } catch (error) {
        if (isDenied(error) && !wasReady) {
          await this.requireReady(full);
          wasReady = true;
          continue;
        }
        if (attempt >= ATTEMPTS || !mayRepeat(full, error)) throw error;
        await sleep(pause, undefined, { signal: full.signal });
      }
    }
  }

  /** An API server that has just started denies everything until it has read the roles. Discovery is open to all. */
  private async requireReady({ signal, timeout }: Request): Promise<void> {
    const request = { method: 'GET', path: '/api', signal, timeout } as const;
    const response = await this.exchange(request);
    const body = await collect(this.chunks(response, request)).then(parseJson).catch(String);
    const answer = KubeError.from(response.statusCode ?? 0, body);
    if (answer.isTransient || isDenied(answer)) throw new KubeError(503, this.unreachable('it is not ready'));
  }

  private async exchange(request: Request): Promise<IncomingMessage> {
    const access = await this.credentials.get();
    const { agent, authorization } = access;
    const url = new URL(this.server + request.path);
    for (const [key, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(key, value);
    const body =
      request.body === undefined || Buffer.isBuffer(request.body)
        ? request.body
        : Buffer.from(JSON.stringify(request.body));
    const headers = {
      accept: 'application/json',
      'user-agent': 'rollkeeper',
      ...(body && { 'content-type': 'application/json', 'content-length': body.length }),
      ...(authorization && { authorization }),
      // A request that names a user of its own must not lend that user the kubeconfig's groups.
      ...(!request.headers?.['impersonate-user'] && impersonationOf(this.context.user)),
      ...request.headers,
    };
    return new Promise((resolve, reject) => {
      const { method, signal, timeout } = request;
      const outgoing = (url.protocol === 'http:' ? http : https).request(url, {
        method,
        agent,
        headers,
        signal,
        timeout,
      });
      let response: IncomingMessage | undefined;
      outgoing.on('response', (incoming) => {
        if (incoming.statusCode === 401) this.credentials.expire(access);
        resolve((response = incoming));
      });
      outgoing.on('timeout', () =>
        (response ?? outgoing).destroy(new KubeError(0, this.unreachable('no answer in time'), 'Timeout')),
      );
      outgoing.on('error', (error) => reject(this.failure(error, request)));
      outgoing.end(body);
    });
  }

  private async *chunks(response: IncomingMessage, request: Request): AsyncGenerator<Buffer> {
    try {
      yield* response as AsyncIterable<Buffer>;
    } catch (error) {
      throw this.failure(error, request);
    }
  }

  private failure(error: unknown, { signal }: Request): Error {
    if (signal?.aborted) return signal.reason as Error;
    const cause = error instanceof AggregateError ? (error.errors[0] as unknown) : error;
    return cause instanceof KubeError ? cause : new KubeError(0, this.unreachable(messageOf(cause)));
  }

  private unreachable(cause: string): string {
    return `cannot reach the cluster at ${this.server}: ${cause}`;
  }
}

/** By RBAC, as opposed to a quota, a webhook or a proxy. */
function isDenied(error: unknown): boolean {
  return hasCode(error, 403) && /\bUser ".*" cannot \w+ (resource|path)/.test(error.message);
}

function mayRepeat({ method, query }: Request, error: unknown): boolean {
  // A watch has a loop of its own, which knows where to resume.
  if (!(error instanceof KubeError) || query?.watch || error.reason === NO_CREDENTIALS) return false;
  const throttled =
    error.code === 429 && error.isTransient && error.causes.every(({ reason }) => reason !== 'DisruptionBudget');
  return throttled || error.code === 401 || (method === 'GET' && error.isTransient && error.reason !== 'Timeout');
}

async function collect(chunks: AsyncIterable<Buffer>): Promise<Buffer[]> {
  const parts: Buffer[] = [];
  for await (const chunk of chunks) parts.push(chunk);
  return parts;
}
