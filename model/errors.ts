import type { z } from 'zod';

/** A failure whose message says all that the user needs: it is printed without a stack trace. */
export class PlainError extends Error {}

/** The command line itself is wrong. */
export class UsageError extends PlainError {}

export function messageOf(error: unknown): string {
  if (isZodError(error)) return describeIssues(error).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** By its name, since this module is loaded where zod is not. Its own message is a page of JSON. */
export function isZodError(error: unknown): error is z.ZodError {
  return error instanceof Error && error.name === 'ZodError';
}

/** One line per fault, each led by its place: `spec.windows[0].cron: ...`. */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => {
    const place = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
    return place ? `${place.replace(/^\./, '')}: ${message}` : message;
  });
}
