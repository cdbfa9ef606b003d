import { PlainError } from '../../model/errors.js';

/** What came of a request in one namespace, or in a whole staged change, which has the namespace ''. */
export interface Attempted<T> {
  namespace: string;
  target: string;
  result?: T;
  error?: string;
}

/** One namespace's refusal must not keep a request from the others. */
export async function attempted<T>({ namespace, target }: Attempted<never>, work: Promise<T>): Promise<Attempted<T>> {
  try {
    return { namespace, target, result: await work };
  } catch (error) {
    if (!(error instanceof PlainError)) throw error;
    return { namespace, target, error: error.message };
  }
}
