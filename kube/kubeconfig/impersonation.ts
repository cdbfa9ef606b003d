import type { OutgoingHttpHeaders } from 'node:http';
import type { User } from './schema.js';

/** The headers that `as` and its companions stand for. */
export function impersonationOf(user: User): OutgoingHttpHeaders {
  if (user.as === undefined) return {};
  const extras = Object.entries(user['as-user-extra']).map(([key, values]): [string, string[]] => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values,
  ]);
  return {
    'impersonate-user': user.as,
    'impersonate-group': user['as-groups'],
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...Object.fromEntries(extras),
  };
}
