import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import { memoize } from 'es-toolkit';
import { requestHandler } from '../aws-http.js';
import type { Post } from '../post.js';

/** One for each region, since its provider keeps the credentials until they near their end. */
const signerFor = memoize((region: string) => {
  const credentials = defaultProvider({ clientConfig: { region, requestHandler } });
  return new SignatureV4({ service: 'aps', region, credentials, sha256: Sha256 });
});

/** The headers of a POST to Amazon Managed Service for Prometheus, signed as the worker's AWS identity. */
export async function signedHeaders(region: string, url: URL, { headers, body }: Post): Promise<Post['headers']> {
  const { protocol, host, hostname, pathname: path, searchParams } = url;
  const target = { protocol, hostname, path, query: Object.fromEntries(searchParams) };
  const signed = await signerFor(region).sign({ ...target, method: 'POST', headers: { ...headers, host }, body });
  return signed.headers;
}
