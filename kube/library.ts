/**
 * All that we use of the official client. The build replaces this file with a bundle of just that: the
 * whole package takes 70 MB and most of a second to load, for generated models that we never touch.
 */
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
