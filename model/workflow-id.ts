// Not node:crypto, which workflows cannot load.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';

/** The width of the column in Temporal's schemas for PostgreSQL and MySQL, which count code points. */
const LONGEST = 255;

/** Leaves an id that fits as it is. A longer one keeps its start, and ends in a digest of the whole. */
export function fitId(id: string): string {
  const characters = Array.from(id);
  if (characters.length <= LONGEST) return id;
  const suffix = `~${bytesToHex(sha256(utf8ToBytes(id))).slice(0, 16)}`;
  return characters.slice(0, LONGEST - suffix.length).join('') + suffix;
}
