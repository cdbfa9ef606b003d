import { z } from 'zod';
import { messageOf, PlainError } from '../../model/errors.js';

const sdkErrorSchema = z.object({
  name: z.string(),
  $metadata: z.object({ httpStatusCode: z.number().optional() }).prefault({}),
});

/** A failure to get an answer from AWS, or its refusal. */
export class AwsError extends PlainError {
  private constructor(
    /** As on the wire, without the `Fault` that the SDK appends. */
    readonly code: string,
    message: string,
    /** The request is known to have had no effect. */
    readonly wasRefused: boolean,
  ) {
    super(`${code}: ${message}`);
  }

  /** `role` comes from a Secret, so it is taken out of the message. */
  static from(error: unknown, role?: string): AwsError {
    const { name = 'Error', $metadata } = sdkErrorSchema.safeParse(error).data ?? {};
    const text = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const status = $metadata?.httpStatusCode ?? 0;
    const wasNeverSent = ['CredentialsProviderError', 'RequestExpired'].includes(name) || text === 'Region is missing';
    const wasRefused = wasNeverSent || name === 'ResourceContentionFault' || (status >= 400 && status < 500);
    const message = role ? text.replaceAll(role, 'the role in the credential Secret') : text;
    return new AwsError(name.replace(/Fault$/, ''), message.replace(/\.$/, ''), wasRefused);
  }

  /** Whether the same request may succeed later with nothing fixed. */
  get isTransient(): boolean {
    return (
      !this.wasRefused ||
      /^(Throttling|RequestLimitExceeded|RequestExpired|ExpiredToken|ResourceContention|InstanceRefreshInProgress|ResourceInUse|TooManyRequests)/.test(
        this.code,
      )
    );
  }
}
