import { GROUP } from '../kube/object.js';

/** With the value `true` on a namespace, its new pods go through the webhook. */
export const VERSIONED_LABEL = `${GROUP}/versioned-config`;
