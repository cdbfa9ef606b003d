/** The MutatingWebhookConfiguration. The chart installs it empty, so Helm owns no field that the worker writes. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Api } from '../../kube/api.js';
import { resource, WEBHOOK_CONFIGURATIONS } from '../../kube/resources.js';
import { GROUP, listOf, metadataSchema } from '../../model/kube/object.js';
import { protectedNamespaces } from '../../model/policy/policy.js';
import { VERSIONED_LABEL } from '../../model/policy/versioning.js';
import { registrationName, type WorkerFlags } from '../options.js';
import { certificatesIn } from './certificate.js';
import { PROBE_LABEL } from './probe.js';

const SERVICE = 'rollkeeper-webhook';
const NAME_LABEL = 'kubernetes.io/metadata.name';

type Flags = Pick<WorkerFlags, 'systemNamespace' | 'namespaces' | 'webhookUrl'>;

const registrationSchema = z
  .object({
    metadata: metadataSchema,
    webhooks: listOf(z.looseObject({ clientConfig: z.looseObject({ caBundle: z.string().optional() }) })),
  })
  .transform(({ metadata, webhooks }) => ({
    metadata,
    webhooks,
    trusted: certificatesIn(Buffer.from(webhooks[0]?.clientConfig.caBundle ?? '', 'base64').toString()),
  }));
export type Registration = z.output<typeof registrationSchema>;
const REGISTRATIONS = resource(WEBHOOK_CONFIGURATIONS, registrationSchema);

/** The name that the API server looks for in the certificate. */
export function hostOf({ webhookUrl, systemNamespace }: Flags): string {
  return webhookUrl ? new URL(webhookUrl).hostname.replace(/^\[|\]$/g, '') : `${SERVICE}.${systemNamespace}.svc`;
}

export function readRegistration(api: Api, flags: Flags): Promise<Registration | undefined> {
  return api.get(REGISTRATIONS, '', registrationName(flags));
}

/** Returns the registration as it then stands. */
export async function register(api: Api, flags: Flags, trusted: string[], over?: Registration): Promise<Registration> {
  const { apiVersion, kind } = REGISTRATIONS;
  const place = { namespace: '', name: registrationName(flags) };
  const webhooks = webhooksFor(flags, trusted);
  if (over && isDeepStrictEqual(over.webhooks, webhooks)) return over;
  // A merge replaces the whole list, with what others have added. RBAC can limit an apply to one name, but not a POST.
  const written = over
    ? api.merge(REGISTRATIONS, place, { metadata: { resourceVersion: over.metadata.resourceVersion }, webhooks })
    : api.apply(REGISTRATIONS, place, { apiVersion, kind, metadata: { name: place.name }, webhooks });
  return REGISTRATIONS.parse(await written);
}

/** With the API server's defaults spelt out, so that what is stored compares equal. */
function webhooksFor({ systemNamespace, namespaces, webhookUrl }: Flags, trusted: string[]): object[] {
  const address = webhookUrl
    ? { url: webhookUrl }
    : { service: { namespace: systemNamespace, name: SERVICE, port: 443 } };
  const onCreate = (plural: string): object => ({
    rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: [plural], scope: 'Namespaced' }],
    clientConfig: { ...address, caBundle: btoa(trusted.join('')) },
    admissionReviewVersions: ['v1'],
    matchPolicy: 'Equivalent',
    failurePolicy: 'Ignore',
    timeoutSeconds: 3,
    reinvocationPolicy: 'IfNeeded',
    sideEffects: 'NoneOnDryRun',
  });
  const matchExpressions = [
    { key: NAME_LABEL, operator: 'NotIn', values: protectedNamespaces(systemNamespace) },
    ...(namespaces.length > 0 ? [{ key: NAME_LABEL, operator: 'In', values: namespaces }] : []),
  ];
  return [
    {
      name: `versioned-config.${GROUP}`,
      ...onCreate('pods'),
      namespaceSelector: { matchLabels: { [VERSIONED_LABEL]: 'true' }, matchExpressions },
      objectSelector: {},
    },
    {
      name: `probe.${GROUP}`,
      ...onCreate('configmaps'),
      namespaceSelector: { matchLabels: { [NAME_LABEL]: systemNamespace } },
      objectSelector: { matchLabels: { [PROBE_LABEL]: 'true' } },
    },
  ];
}
