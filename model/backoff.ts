export interface Backoff {
  first: number;
  longest: number;
}

/** How long to wait before trying again, when this many tries have gone before the one that just failed. */
export function backoff(retries: number, { first, longest }: Backoff): number {
  return Math.min(first * 2 ** retries, longest);
}
