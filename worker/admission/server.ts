import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { throttle } from 'es-toolkit';
import type { Logger } from 'pino';
import { MINUTE, SECOND } from '../../model/duration.js';
import { messageOf, PlainError } from '../../model/errors.js';
import type { BindAddress } from '../options.js';
import { unlessAborted } from '../runtime/waiting.js';
import type { Outcome } from './metrics.js';
import { PROBE_PATCH } from './probe.js';
import { allow, MAX_BYTES, parseReview, type Mutate, type PatchOperation, type PodReview } from './review.js';

/** A second short of the webhook's timeout, so that the API server still hears the answer. */
const DEADLINE = 2 * SECOND;
/** Of all reviews that are arriving. Anyone who reaches the port can send one. */
const MAX_BUFFERED = 16 * MAX_BYTES;

const TIMEOUTS = {
  handshakeTimeout: 5 * SECOND,
  headersTimeout: 5 * SECOND,
  requestTimeout: 5 * SECOND,
  connectionsCheckingInterval: SECOND,
  // The API server drops an idle connection after 90 s. If we did so first, a review on its way would be lost.
  keepAliveTimeout: 2 * MINUTE,
};

export interface ReviewServerOptions {
  mutate: Mutate;
  log: Logger;
  onReview: (outcome: Outcome, duration: number) => void;
}

/** Answers reviews on any path. The API server takes a refusal as a failed call, and creates the pod unchanged. */
export class ReviewServer {
  private readonly server: Server;
  private buffered = 0;
  private readonly logRefusal = throttle(
    (cause: string) => this.options.log.warn(`The webhook refused a review, since ${cause}`),
    SECOND,
    { edges: ['leading'] },
  );

  constructor(private readonly options: ReviewServerOptions) {
    this.server = createServer(TIMEOUTS, (request, response) => {
      const began = performance.now();
      this.handle(request, response).then(
        (outcome) => outcome && options.onReview(outcome, performance.now() - began),
        // The caller hung up in the midst of its request.
        () => response.destroy(),
      );
    });
  }

  async listen(address: Exclude<BindAddress, false>): Promise<void> {
    await once(this.server.listen(address), 'listening').catch((error: unknown) => {
      throw new PlainError(`${messageOf(error)}. Choose another address with --webhook-bind-address.`);
    });
  }

  /** Open connections go on as they are. */
  present({ cert, key }: { cert: string; key: string }): void {
    this.server.setSecureContext({ cert, key });
  }

  /** Reviews that have begun get their answer. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.server.closeAllConnections(), DEADLINE);
    await once(this.server.close(), 'close');
    clearTimeout(timer);
  }

  /** A probe has no outcome, so that the metrics are of pods alone. */
  private async handle(request: IncomingMessage, response: ServerResponse): Promise<Outcome | undefined> {
    if (request.method !== 'POST') return this.refuse(response, 405, 'it is not a POST');
    const body = await this.read(request);
    if (body === 413) return this.refuse(response, body, `it is larger than ${MAX_BYTES} bytes`);
    if (body === 503) return this.refuse(response, body, 'too many large ones are arriving');
    const review = parseReview(body);
    if (review.type === 'refused') return this.refuse(response, 400, review.cause);

    const { patch, outcome } = review.type === 'pod' ? await this.decide(review) : { patch: PROBE_PATCH };
    response.writeHead(200, { 'content-type': 'application/json' }).end(allow(review.uid, patch));
    return outcome;
  }

  /** Returns the body, or the status to refuse it with. */
  private async read(request: IncomingMessage): Promise<string | 413 | 503> {
    if (Number(request.headers['content-length']) > MAX_BYTES) return 413;
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        size += chunk.length;
        this.buffered += chunk.length;
        if (size > MAX_BYTES) return 413;
        if (this.buffered > MAX_BUFFERED) return 503;
        chunks.push(chunk);
      }
      return Buffer.concat(chunks).toString();
    } finally {
      this.buffered -= size;
    }
  }

  private async decide({ namespace, pod, dryRun }: PodReview): Promise<{ patch: PatchOperation[]; outcome?: Outcome }> {
    const { mutate, log } = this.options;
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), DEADLINE);
    try {
      const patch = await unlessAborted(mutate({ namespace, pod, dryRun }, late.signal), late.signal);
      return { patch, outcome: patch.length > 0 ? 'patched' : 'unchanged' };
    } catch (error) {
      const cause = late.signal.aborted ? 'the decision took too long' : causeOf(error);
      log.warn({ namespace }, `A pod was let through without versioned config: ${cause}`);
      return { patch: [], outcome: late.signal.aborted ? 'late' : 'failed' };
    } finally {
      clearTimeout(timer);
    }
  }

  private refuse(response: ServerResponse, status: number, cause: string): Outcome {
    this.logRefusal(cause);
    // The rest is dropped as it comes. To hang up on a caller that is still sending would cost it the answer.
    response.req.resume();
    response.writeHead(status, { 'content-type': 'text/plain' }).end(`The review is refused, since ${cause}.\n`);
    return 'refused';
  }
}

/** Only our own messages are known not to quote the pod. */
function causeOf(error: unknown): string {
  if (error instanceof PlainError) return error.message;
  return error instanceof Error ? error.name : 'an unknown error';
}
