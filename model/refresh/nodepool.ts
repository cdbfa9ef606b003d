/** Karpenter's NodePools and NodeClaims. */
import { z } from 'zod';
import { compareText } from '../collections.js';
import { AnnotationReader, parseBoolean } from '../kube/annotations.js';
import { NODE_POOL_LABEL, withImage, type Node } from '../kube/node.js';
import { GROUP, listOf, metadataSchema } from '../kube/object.js';
import { enumerate, formatTime } from '../text.js';
import type { Scene } from './trial.js';

export const KARPENTER = 'karpenter.sh/v1';
const OPT_IN = `${GROUP}/refresh-on-drift`;
/** On a NodePool, from the start of a refresh until one has succeeded: `GENERATION TIME`. */
export const ATTEMPT_ANNOTATION = `${GROUP}/refresh-attempt`;

const budgetSchema = z.object({
  nodes: z.string().default('10%'),
  reasons: z.array(z.string()).default(['Drifted']),
  schedule: z.string().optional(),
});

export const nodePoolSchema = z
  .object({
    metadata: metadataSchema,
    spec: z
      .object({ replicas: z.number().optional(), disruption: z.object({ budgets: listOf(budgetSchema) }).prefault({}) })
      .prefault({}),
  })
  .transform(({ metadata: { name, uid, generation, annotations }, spec }) => {
    const reader = new AnnotationReader(annotations);
    const [tried, at = ''] = annotations[ATTEMPT_ANNOTATION]?.split(' ') ?? [];
    return {
      namespace: '',
      name,
      uid,
      generation,
      /** Karpenter replaces none of its drifted nodes by itself, at any time. */
      leavesDrift: spec.disruption.budgets.some(
        ({ nodes, reasons, schedule }) => /^0+%?$/.test(nodes) && reasons.includes('Drifted') && !schedule,
      ),
      /** It has a fixed number of nodes, and gets none for pods that need one. */
      isStatic: spec.replicas !== undefined,
      refreshesOnDrift: reader.read(OPT_IN, parseBoolean) ?? false,
      attempt: tried === undefined ? undefined : { generation: Number(tried), at: Date.parse(at) },
      problems: reader.problems,
    };
  });
export type NodePool = z.output<typeof nodePoolSchema>;

export const nodeClaimSchema = z
  .object({
    metadata: metadataSchema,
    status: z
      .object({
        nodeName: z.string().optional(),
        imageID: z.string().optional(),
        conditions: listOf(z.object({ type: z.string(), status: z.string() })),
      })
      .prefault({}),
  })
  .transform(({ metadata, status }) => ({
    namespace: '',
    name: metadata.name,
    uid: metadata.uid,
    pool: metadata.labels[NODE_POOL_LABEL] ?? '',
    createdAt: metadata.creationTimestamp ?? 0,
    deleting: metadata.deletionTimestamp !== undefined,
    drifted: status.conditions.some(({ type, status }) => type === 'Drifted' && status === 'True'),
    node: status.nodeName,
    image: status.imageID,
  }));
export type NodeClaim = z.output<typeof nodeClaimSchema>;

export type NodeOf = (claim: NodeClaim) => Node | undefined;

export function isReplaceable(claim: NodeClaim, nodeOf: NodeOf): boolean {
  return claim.drifted && !claim.deleting && !nodeOf(claim)?.doNotDisrupt;
}

/**
 * Nodes that take no pods anyway go first, and then the oldest. `ownNodes` run Rollkeeper, and go when the image has
 * had every chance to fail.
 */
export function inReplacementOrder(
  claims: readonly NodeClaim[],
  nodeOf: NodeOf,
  ownNodes: readonly string[],
): NodeClaim[] {
  const rank = (claim: NodeClaim): number =>
    nodeOf(claim)?.ready !== true || nodeOf(claim)?.cordoned ? 0 : ownNodes.includes(claim.node ?? '') ? 2 : 1;
  return claims
    .filter((claim) => isReplaceable(claim, nodeOf))
    .sort((a, b) => rank(a) - rank(b) || a.createdAt - b.createdAt || compareText(a.name, b.name));
}

/**
 * The nodes that have not drifted are on the new image. One that was launched just before the drain began, as for the
 * node before, is judged too. Others are only if a moved pod lands on them, or a busy pool would never be done.
 */
export function sceneOf(claims: readonly NodeClaim[], nodeOf: NodeOf, startedAt: number, launchTimeout: number): Scene {
  const current = claims.filter(({ drifted, deleting }) => !drifted && !deleting);
  const nodes = current.flatMap((claim) => {
    const node = nodeOf(claim);
    const isRecent = claim.createdAt <= startedAt && claim.createdAt > startedAt - launchTimeout;
    return node ? { ...withImage(node, claim.image), isReplacement: isRecent && !node.cordoned } : [];
  });
  const absent = current
    .filter((claim) => !nodeOf(claim)?.ready)
    .map(({ name, image }) => (image ? `${name}, with the image ${image}` : name));
  const absentees =
    absent.length > 0 ? `These NodeClaims have no Ready Node: ${enumerate(absent, 3, '; ')}.` : undefined;
  return { nodes, launchTimeout, absentees };
}

export function attemptOn({ generation }: NodePool, at: number): string {
  return `${generation} ${formatTime(at)}`;
}

/** What has failed or was cancelled is tried again only when the NodePool, or the image of its nodes, has changed. */
export function hasNewDrift(pool: NodePool, claims: readonly NodeClaim[], nodeOf: NodeOf): boolean {
  const { attempt, generation } = pool;
  const drifted = claims.filter((claim) => isReplaceable(claim, nodeOf));
  if (attempt?.generation !== generation) return drifted.length > 0;
  return drifted.some(({ createdAt }) => createdAt > attempt.at);
}
