import { fileURLToPath } from 'node:url';

/** Where a file of this package is. The bundles leave this module out, since it goes by its own place. */
export function installedPath(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
