import { stringify } from 'yaml';
import { manifestsIn } from '../../model/manifest/objects.js';
import { YamlFile } from '../../model/manifest/document.js';
import { eventually } from './process.js';
import { expect } from 'expect';

export const object = (apiVersion, kind, name, fields = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
});
export const annotated = (one, annotations) => ({ ...one, metadata: { ...one.metadata, annotations } });
export const yamlOf = (objects) => objects.map((one) => stringify(one, { version: '1.1' })).join('---\n');

/** A set named after its namespace. */
export class ManifestSet {
  constructor(space, name = space.name) {
    Object.assign(this, { space, name, rollout: space.rollout(`apply:default::apply:${name}`) });
  }

  manifests(objects) {
    return manifestsIn(new YamlFile('set.yaml', yamlOf(objects)));
  }

  start(objects, options = {}) {
    return this.space.client.apply(this.manifests(objects), { name: this.name, ...options });
  }

  preview(objects, options = {}) {
    return this.space.client.previewApply(this.manifests(objects), { name: this.name, ...options });
  }

  /** Applies to the end, and returns the status with the `results` by `kind/name` and the `objects` in full. */
  async apply(objects, options) {
    await this.start(objects, options);
    return this.ended();
  }

  async ended() {
    const status = await eventually(async () => {
      const status = await this.rollout.status();
      expect(`${status.phase} ${status.message}`).toMatch(/^(Completed|Failed|Cancelled)/);
      return status;
    });
    const objects = await this.space.client.applied(this.rollout.id);
    return {
      ...status,
      objects,
      results: Object.fromEntries(objects.map((one) => [`${one.kind}/${one.name}`, one.result])),
    };
  }

  live({ apiVersion, kind, metadata }) {
    return this.space.get(apiVersion, kind, metadata.name);
  }

  async uid(one) {
    return (await this.live(one))?.metadata.uid;
  }

  /** The names of its Secrets that are still there. */
  async staged() {
    const query = { labelSelector: `autoapply.io/set=${this.name}` };
    const { items } = await this.space.api.transport.json({ method: 'GET', path: '/api/v1/secrets', query });
    return items.map(({ metadata }) => metadata.name);
  }
}

/** Has the API server refuse, in one namespace, what the CEL expression is false for. Returns once that is in force. */
export async function refuse(
  space,
  resource,
  operations,
  expression,
  probe,
  { message = 'refused by policy', reason = 'Invalid' } = {},
) {
  const admission = 'admissionregistration.k8s.io/v1';
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': space.name } };
  const resourceRules = [{ apiGroups: ['*'], apiVersions: ['*'], operations, resources: [resource] }];
  await space.apply(
    object(admission, 'ValidatingAdmissionPolicy', space.name, {
      spec: { matchConstraints: { namespaceSelector, resourceRules }, validations: [{ expression, message, reason }] },
    }),
    object(admission, 'ValidatingAdmissionPolicyBinding', space.name, {
      spec: { policyName: space.name, validationActions: ['Deny'] },
    }),
  );
  await eventually(() => expect(probe()).rejects.toThrow(message));
}
