import { resolve, sep } from 'node:path';
import { z } from 'zod';
import { isRecord } from '../../model/collections.js';
import { listOf } from '../../model/kube/object.js';

/** To Go, a field that is null or empty is not set. */
function fields<T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> {
  const isSet = ([, value]: [string, unknown]): boolean => value !== null && value !== '';
  const withoutBlanks = (value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).filter(isSet)) : (value ?? {});
  return z.preprocess(withoutBlanks, z.object(shape));
}

const text = z.union([z.string(), z.number(), z.boolean()], 'expected a string').transform(String);
const bytes = z.string().transform((data) => Buffer.from(data, 'base64'));
const entries = listOf(z.looseObject({ name: text.catch('') }));

/** Entries stay unread until one is chosen, so that a broken one harms only those who use it. */
export const fileSchema = fields({
  clusters: entries,
  users: entries,
  contexts: entries,
  'current-context': text.optional(),
});

export const contextSchema = fields({ cluster: text.optional(), user: text.optional(), namespace: text.optional() });

const path = z.string().optional();

export const clusterSchema = fields({
  server: z
    .string()
    .transform((server) => (server.includes('://') ? server : `http://${server}`).replace(/\/$/, ''))
    .pipe(z.url({ protocol: /^https?$/, error: 'expected an http or https URL' })),
  'certificate-authority': path,
  'certificate-authority-data': bytes.optional(),
  'insecure-skip-tls-verify': z.boolean().optional(),
  'tls-server-name': z.string().optional(),
  'proxy-url': z.string().optional(),
  'disable-compression': z.boolean().optional(),
  extensions: listOf(z.object({ name: z.string(), extension: z.unknown().optional() })),
});
export type Cluster = z.output<typeof clusterSchema>;

const pluginSchema = fields({
  apiVersion: z.string().default('client.authentication.k8s.io/v1beta1'),
  command: z.string(),
  args: listOf(text),
  env: listOf(fields({ name: z.string(), value: text.default('') })),
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always']).default('IfAvailable'),
  provideClusterInfo: z.boolean().default(false),
  installHint: z.string().optional(),
});
export type Plugin = z.output<typeof pluginSchema>;

export const userSchema = fields({
  token: text.optional(),
  tokenFile: path,
  /** The official JavaScript client's spelling. */
  'token-file': path,
  username: text.optional(),
  password: text.optional(),
  'client-certificate': path,
  'client-certificate-data': bytes.optional(),
  'client-key': path,
  'client-key-data': bytes.optional(),
  exec: pluginSchema.optional(),
  'auth-provider': z.looseObject({}).optional(),
  as: text.optional(),
  'as-uid': text.optional(),
  'as-groups': listOf(text),
  'as-user-extra': z.record(z.string(), listOf(text)).default({}),
});
export type User = z.output<typeof userSchema>;

/** A path is relative to the file that names it. */
export function resolveCluster(cluster: Cluster, folder: string): Cluster {
  return { ...cluster, 'certificate-authority': within(folder, cluster['certificate-authority']) };
}

/** So is a plugin's command, unless it is a bare name, for `PATH` to find. */
export function resolveUser({ exec, ...user }: User, folder: string): User {
  const isPath = exec && ['/', sep].some((separator) => exec.command.includes(separator));
  return {
    ...user,
    tokenFile: within(folder, user.tokenFile ?? user['token-file']),
    'client-certificate': within(folder, user['client-certificate']),
    'client-key': within(folder, user['client-key']),
    exec: isPath ? { ...exec, command: resolve(folder, exec.command) } : exec,
  };
}

function within(folder: string, file: string | undefined): string | undefined {
  return file && resolve(folder, file);
}
