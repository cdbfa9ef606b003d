import { z } from 'zod';
import { PlainError } from '../model/errors.js';
import { listOf } from '../model/kube/object.js';

const causeSchema = z.object({
  reason: z.string().default(''),
  field: z.string().default(''),
  message: z.string().default(''),
});
export type StatusCause = z.output<typeof causeSchema>;

const statusSchema = z.object({
  code: z.number().optional(),
  reason: z.string().default(''),
  message: z.string(),
  details: z.object({ causes: listOf(causeSchema) }).prefault({}),
});

/** Any failure to get an answer from the API server, or its refusal. The code is 0 when no answer came. */
export class KubeError extends PlainError {
  constructor(
    readonly code: number,
    message: string,
    readonly reason = '',
    readonly causes: StatusCause[] = [],
  ) {
    super(message);
  }

  /** From a Status object, or from whatever a proxy sent in its place. */
  static from(code: number, body: unknown): KubeError {
    const status = statusSchema.safeParse(body).data;
    if (!status) return new KubeError(code, `the API server answered ${code}`);
    const message = code === 401 ? 'the API server does not accept these credentials' : status.message;
    return new KubeError(status.code ?? code, message, status.reason, status.details.causes);
  }

  /** A webhook chooses the code of its denial, so only the API server's wording tells. */
  get isWebhookDenial(): boolean {
    return /^admission webhook "[^"]*" denied the request/.test(this.message);
  }

  /** Whether the same request may succeed later with nothing fixed. */
  get isTransient(): boolean {
    return (this.code === 0 || this.code === 408 || this.code === 429 || this.code >= 500) && !this.isWebhookDenial;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** For `catch`: turns these answers into `undefined` and lets all other errors through. */
export function ignore(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}
