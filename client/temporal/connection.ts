import { Client, Connection, type TLSConfig } from '@temporalio/client';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { SECOND } from '../../model/duration.js';
import { describeIssues, messageOf, PlainError } from '../../model/errors.js';
import { parseBoolean } from '../../model/kube/annotations.js';
import { parsedBy } from '../../model/kube/object.js';
import { readEmbeddedNote } from './embedded.js';

export interface TemporalOptions {
  /** Absent for the embedded server. */
  address?: string;
  namespace: string;
  apiKey?: string;
  tls: TLSConfig | false;
}

const envSchema = z
  .object({
    TEMPORAL_ADDRESS: z.string().optional(),
    TEMPORAL_NAMESPACE: z.string().default('default'),
    TEMPORAL_API_KEY: z.string().optional(),
    TEMPORAL_API_KEY_PATH: z.string().optional(),
    TEMPORAL_TLS: parsedBy(parseBoolean).optional(),
    TEMPORAL_TLS_SERVER_NAME: z.string().optional(),
    TEMPORAL_TLS_DISABLE_HOST_VERIFICATION: parsedBy(parseBoolean)
      .refine((disabled) => !disabled, 'not supported; set TEMPORAL_TLS_SERVER_NAME instead')
      .optional(),
  })
  .catchall(z.string());

/** Reads the variables that Temporal's own CLI reads, under their present and their older names, and the files they name. */
export function temporalOptions(environment: NodeJS.ProcessEnv = process.env): TemporalOptions {
  const parsed = envSchema.safeParse(Object.fromEntries(Object.entries(environment).filter(([, value]) => value)));
  if (parsed.error) throw new PlainError(describeIssues(parsed.error).join('; '));
  const env = parsed.data;
  const pem = (name: string, older: string): Buffer | undefined => {
    const data = env[`TEMPORAL_TLS_${name}_DATA`] ?? env[`TEMPORAL_TLS_${older}_DATA`];
    const path = env[`TEMPORAL_TLS_${name}_PATH`] ?? env[`TEMPORAL_TLS_${older}`];
    return data === undefined ? readNamedFile(`TEMPORAL_TLS_${name}_PATH`, path) : Buffer.from(data);
  };
  const [crt, key, ca] = [pem('CLIENT_CERT', 'CERT'), pem('CLIENT_KEY', 'KEY'), pem('SERVER_CA_CERT', 'CA')];
  if (!crt !== !key) throw new PlainError('Mutual TLS to Temporal needs both a client certificate and its key.');
  const serverNameOverride = env.TEMPORAL_TLS_SERVER_NAME;
  const apiKey =
    env.TEMPORAL_API_KEY ?? readNamedFile('TEMPORAL_API_KEY_PATH', env.TEMPORAL_API_KEY_PATH)?.toString().trim();
  const usesTls = env.TEMPORAL_TLS ?? [apiKey, crt, ca, serverNameOverride].some(Boolean);
  return {
    address: env.TEMPORAL_ADDRESS,
    namespace: env.TEMPORAL_NAMESPACE,
    apiKey,
    tls: usesTls && { serverNameOverride, serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } },
  };
}

function readNamedFile(variable: string, path?: string): Buffer | undefined {
  if (path === undefined) return undefined;
  try {
    const content = readFileSync(path);
    if (content.toString().trim() === '') throw new PlainError(`${path} is empty`);
    return content;
  } catch (error) {
    throw new PlainError(`Cannot read ${variable}: ${messageOf(error)}`);
  }
}

/** A client that connects when it is used. Throws only for options that no server could accept. */
export function lazyTemporal({ address, namespace, apiKey, tls }: TemporalOptions): Client {
  // By default gRPC waits up to two minutes before it tries a server again.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2 * SECOND };
  try {
    // Node passes over a CA that it cannot parse, and then trusts no server.
    if (tls && tls.serverRootCACertificate) new X509Certificate(tls.serverRootCACertificate);
    return new Client({ connection: Connection.lazy({ address, apiKey, tls, channelArgs }), namespace });
  } catch (error) {
    throw new PlainError(
      `The settings for Temporal cannot work: ${rootCause(error)}. TEMPORAL_ADDRESS must be HOST:PORT, ` +
        'and TEMPORAL_TLS_* must be PEM, with the key that belongs to the certificate.',
    );
  }
}

export async function connectTemporal({ address, namespace, apiKey, tls }: TemporalOptions): Promise<Client> {
  const note = address === undefined ? await readEmbeddedNote() : undefined;
  const advice = 'Start one with `rollkeeper worker`, or set TEMPORAL_ADDRESS.';
  const where = address ?? (note && `127.0.0.1:${note.port}`);
  if (where === undefined) throw new PlainError(`No worker is running here with an embedded Temporal. ${advice}`);
  try {
    const connection = await Connection.connect({ address: where, apiKey, tls, connectTimeout: '7s' });
    return new Client({ connection, namespace });
  } catch (error) {
    if (note)
      throw new PlainError(`The embedded Temporal at ${where} does not answer, so no worker is running. ${advice}`);
    throw new PlainError(
      `Cannot reach Temporal at ${where}: ${rootCause(error)}. Check TEMPORAL_ADDRESS and TEMPORAL_TLS_*.`,
    );
  }
}

export function rootCause(error: unknown): string {
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}
