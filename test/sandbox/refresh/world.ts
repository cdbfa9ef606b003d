import { useWorld } from '../../support/hooks.js';

export const world = useWorld({
  flags: ['--node-refresh', '--aws-poll-interval', '300ms'],
  values: { nodeRefresh: { enabled: true, credentialSecrets: ['giantswarm/credential'] } },
});
