import { z } from 'zod';
import { groupOf } from '../model/kube/object.js';
import type { Api } from './api.js';
import { endpoint, type Endpoint } from './resources.js';

const REVIEWS = endpoint('authorization.k8s.io/v1', 'SelfSubjectAccessReview', 'selfsubjectaccessreviews', false);
const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** As `kubectl auth can-i` asks it. The namespace '' stands for all of them. */
export async function canI(
  api: Api,
  verb: string,
  { apiVersion, plural }: Endpoint,
  namespace: string,
  name?: string,
): Promise<boolean> {
  const [resource, subresource] = plural.split('/');
  const spec = { resourceAttributes: { verb, group: groupOf(apiVersion), resource, subresource, namespace, name } };
  return reviewSchema.parse(await api.create(REVIEWS, '', { spec })).status.allowed;
}
