import { once } from 'es-toolkit/function/once';
import { z } from 'zod';
import { ignore } from '../../kube/errors.js';
import { endpoint, type Endpoint, type Resource } from '../../kube/resources.js';
import { isLeaving, type Effect } from '../../model/apply/effect.js';
import { parseResident } from '../../model/apply/resident.js';
import { identityOf, type Identity, type ObjectResult } from '../../model/apply/result.js';
import { builtInKind } from '../../model/kube/kind-order.js';
import { equalTo, selects } from '../../model/kube/labels.js';
import { listOf, stringsSchema } from '../../model/kube/object.js';
import { valueAt } from '../../model/manifest/patch.js';
import { ClusterObject } from './cluster-object.js';
import { listVisible } from './effects.js';
import type { Run } from './run.js';

const WEBHOOK = /^(?:admission webhook|failed calling webhook) "([^"]+)"/;
const POLICY = /ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)' denied request/;
const QUOTA = /is forbidden: (?:exceeded|failed) quota: ([\w.-]+)/;

const webhookSchema = z.object({
  name: z.string(),
  clientConfig: z.object({ service: z.object({ namespace: z.string(), name: z.string() }).optional() }),
});
const configurationSchema = z.object({ webhooks: listOf(webhookSchema) });
type Configuration = Identity & z.output<typeof configurationSchema>;

const CONFIGURATIONS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'].map((kind) =>
  configurations(endpoint('admissionregistration.k8s.io/v1', kind, `${kind.toLowerCase()}s`, false)),
);

function configurations(at: Endpoint): Resource<Configuration> {
  return { ...at, parse: (raw) => ({ ...parseResident(at, raw), ...configurationSchema.parse(raw) }) };
}

export function isWebhookOutage(message = ''): boolean {
  return message.startsWith('failed calling webhook');
}

/** Traces a refusal by a webhook, a policy or a quota to what the set itself would do to that. */
export class Admission {
  private readonly byWebhook = new Map<string, Promise<Effect[]>>();
  private readonly configurations = once(async () =>
    (await Promise.all(CONFIGURATIONS.map((kind) => listVisible(this.run, kind)))).flat(),
  );

  constructor(
    private readonly run: Run,
    private readonly effects: () => Promise<Effect[]>,
  ) {}

  async effectsOn(refused: ObjectResult): Promise<Effect[]> {
    const words = refused.message ?? '';
    const [, webhook] = WEBHOOK.exec(words) ?? [];
    if (webhook !== undefined) {
      const found = this.byWebhook.get(webhook) ?? this.onWebhook(webhook);
      this.byWebhook.set(webhook, found);
      return found;
    }
    const [, policy, binding] = POLICY.exec(words) ?? [];
    if (policy !== undefined)
      return (await this.effects()).filter(
        (one) => is(one, 'ValidatingAdmissionPolicy', policy) || is(one, 'ValidatingAdmissionPolicyBinding', binding),
      );
    const [, quota] = QUOTA.exec(words) ?? [];
    if (quota === undefined) return [];
    const beside = (await this.effects()).filter(({ namespace }) => namespace === refused.namespace);
    return beside.filter((one) => is(one, 'ResourceQuota', quota) || (isLeaving(one) && one.kind === refused.kind));
  }

  /** On the configurations that have it, the Services that they call, and the workloads behind those. */
  private async onWebhook(name: string): Promise<Effect[]> {
    const effects = await this.effects();
    const found = new Set<Effect>();
    for (const configuration of await this.configurations()) {
      const webhook = configuration.webhooks.find((one) => one.name === name);
      if (!webhook) continue;
      const { service } = webhook.clientConfig;
      const serves = service && (await this.serverOf({ apiVersion: 'v1', kind: 'Service', ...service }));
      for (const one of effects) if (identityOf(one) === identityOf(configuration) || serves?.(one)) found.add(one);
    }
    return [...found];
  }

  private async serverOf(service: Identity): Promise<(effect: Effect) => boolean> {
    const live = await (await ClusterObject.find(this.run.api, service))?.get().catch(ignore(403));
    const selector = equalTo(stringsSchema.safeParse(valueAt(live, ['spec', 'selector'])).data ?? {});
    const isSelected = ({ namespace, object }: Effect): boolean => {
      const labels = stringsSchema.safeParse(valueAt(object, ['spec', 'template', 'metadata', 'labels'])).data;
      return namespace === service.namespace && selector.length > 0 && selects(selector, labels);
    };
    return (effect) => identityOf(effect) === identityOf(service) || isSelected(effect);
  }
}

function is(effect: Effect, kind: string, name: string | undefined): boolean {
  return builtInKind(effect) === kind && effect.name === name;
}
