import { z } from 'zod';
import { GROUP, listOf, metadataSchema } from './object.js';

export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
/** Lists what a refresh has set on a Node, so that it takes back nothing else. */
export const MARKS_ANNOTATION = `${GROUP}/closed-with`;
/** On a new node on which pods failed, with the time. */
export const QUARANTINED = `${GROUP}/quarantined`;

const taintSchema = z.object({ key: z.string(), value: z.string().default(''), effect: z.string() });
export type Taint = z.output<typeof taintSchema>;

export const nodeSchema = z
  .object({
    metadata: metadataSchema,
    spec: z
      .object({
        providerID: z.string().default(''),
        unschedulable: z.boolean().default(false),
        taints: listOf(taintSchema),
      })
      .prefault({}),
    status: z
      .object({
        conditions: listOf(z.object({ type: z.string(), status: z.string() })),
        nodeInfo: z.object({ osImage: z.string().default('') }).prefault({}),
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    namespace: '',
    name: metadata.name,
    labels: metadata.labels,
    createdAt: metadata.creationTimestamp ?? 0,
    image: status.nodeInfo.osImage,
    taints: spec.taints,
    providerId: spec.providerID,
    cordoned: spec.unschedulable,
    quarantined: QUARANTINED in metadata.annotations,
    /** Someone else has marked it so. */
    doNotDisrupt:
      metadata.annotations[DO_NOT_DISRUPT] === 'true' &&
      !(QUARANTINED in metadata.annotations) &&
      !metadata.annotations[MARKS_ANNOTATION]?.includes(DO_NOT_DISRUPT),
    ready: status.conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True'),
    dead: status.conditions.some((condition) => condition.type === 'Ready' && condition.status !== 'True'),
  }));
export type Node = z.output<typeof nodeSchema>;

/** A Node tells only of its system. Whoever launched it may know the image by its id, or its launch template. */
export function withImage(node: Node, id: string | undefined): Node {
  return id ? { ...node, image: node.image ? `${node.image} (${id})` : id } : node;
}

export const attachmentSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ nodeName: z.string(), source: z.object({ persistentVolumeName: z.string().optional() }) }),
  })
  .transform(({ metadata: { name }, spec }) => ({
    namespace: '',
    name,
    node: spec.nodeName,
    volume: spec.source.persistentVolumeName ?? name,
  }));
