import { z } from 'zod';
import type { Adapter } from './adapter.js';

/** A custom controller may give the name a meaning of its own, so what does not fit is passed over. */
const schema = z.object({ spec: z.object({ replicas: z.number().optional() }) }).catch({ spec: {} });

/** Its pods may be the members of a quorum, so they go one at a time. */
export const custom: Adapter = {
  apiVersion: '',
  kind: '',
  read: (raw) => ({ desired: schema.parse(raw).spec.replicas, maxUnavailable: 1 }),
};
