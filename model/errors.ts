import type { z } from 'zod';

/** A failure whose message says all that the user needs: it is printed without a stack trace. */
export class PlainError extends Error {}

/** The command line itself is wrong. */
export class UsageError extends PlainError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** One line per fault, each led by its place: `spec.windows[0].cron: ...`. */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => {
    const place = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
    return place ? `${place.replace(/^\./, '')}: ${message}` : message;
  });
}
