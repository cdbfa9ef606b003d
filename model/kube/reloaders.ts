/** The images of sidecars that watch a mounted volume, and have the app beside them read it again. */
const RELOADERS = [
  'configmap-reload',
  'config-reloader',
  'prometheus-config-reloader',
  'nats-server-config-reloader',
  // VictoriaMetrics publishes its own as a tag of the operator's image.
  'operator:config-reloader',
];

/** Only the last part of the image's path counts, since mirrors change the rest. */
export function isReloader(image: string): boolean {
  const name = image.slice(image.lastIndexOf('/') + 1).replace(/@.*/, '');
  return RELOADERS.some((known) => name === known || name.startsWith(known.includes(':') ? known : `${known}:`));
}
