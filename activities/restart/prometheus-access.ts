/** What a request to Prometheus needs to be let in. */
import { readFile } from 'node:fs/promises';
import type { Post } from '../post.js';

export interface AccessFlags {
  prometheusTenant?: string;
  prometheusTokenFile?: string;
  prometheusUsernameFile?: string;
  prometheusPasswordFile?: string;
  prometheusSigv4Region?: string;
  prometheusCaFile?: string;
}

/** The files are read each time, since credentials are rotated. */
export async function withAccess(flags: AccessFlags, url: URL, plain: Post): Promise<Post> {
  const { prometheusTenant: tenant, prometheusSigv4Region: region, prometheusCaFile: caFile } = flags;
  const authorization = await readAuthorization(flags);
  const request = {
    ...plain,
    headers: { ...plain.headers, ...(tenant && { 'x-scope-orgid': tenant }), ...(authorization && { authorization }) },
    ca: caFile === undefined ? undefined : await readFile(caFile),
  };
  if (region === undefined) return request;
  // The SDK is large, and few workers need it.
  const { signedHeaders } = await import('./sigv4.js');
  return { ...request, headers: await signedHeaders(region, url, request) };
}

async function readAuthorization(flags: AccessFlags): Promise<string | undefined> {
  const files = [flags.prometheusTokenFile, flags.prometheusUsernameFile, flags.prometheusPasswordFile];
  const [token, username, password = ''] = await Promise.all(files.map(readSecret));
  if (token) return `Bearer ${token}`;
  return username === undefined ? undefined : `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

async function readSecret(file: string | undefined): Promise<string | undefined> {
  return file === undefined ? undefined : (await readFile(file, 'utf8')).trim();
}
