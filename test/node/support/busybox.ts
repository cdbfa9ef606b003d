import { BUSYBOX } from '../../../deploy/sandbox/node/images.js';

/**
 * The real counterpart of the stand-in's pretend app. It takes MODE from a variable or a mounted file.
 * `broken` runs but fails its probe, `crash` exits at once, and `crash-later` exits 3 s after it is ready.
 * It serves the value that it started with as /started, and the mounted file as it is now as /file.
 */
const script = ({ probe, setup }) => `
trap 'exit 0' TERM
[ -n "$MODE" ] || MODE=$(cat /config/MODE)
[ "$MODE" = crash ] && exit 1
mkdir /www && cd /www
echo "$MODE" > started
ln -s /config/MODE file
[ "$MODE" = broken ] || echo > ready
${setup}
if [ "$MODE" = crash-later ]; then
  mkfifo /requests
  httpd -f -v -p 8080 2> /requests &
  exec 3< /requests
  ${probe ? 'read -r first <&3' : ''}
  sleep 3
  exit 1
fi
httpd -f -p 8080 &
wait $!
`;

/** A busy emulator fails probes of its own accord. No app here stops being ready but by exiting. */
const PROBE = { httpGet: { path: '/ready', port: 8080 }, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 100 };

/** Options for `workload` and `podTemplate`. `setup` is shell that runs in the served folder before the server starts. */
export function busybox(name, { probe = true, mounted = false, setup = '', container = {}, pod = {}, ...rest } = {}) {
  return {
    ...rest,
    probe,
    container: {
      image: BUSYBOX,
      imagePullPolicy: 'IfNotPresent',
      command: ['sh', '-c', script({ probe, setup })],
      ...(probe && { readinessProbe: PROBE }),
      ...(mounted && { envFrom: [], volumeMounts: [{ name: 'config', mountPath: '/config' }] }),
      ...container,
    },
    pod: {
      automountServiceAccountToken: false,
      // The guest has no cluster DNS, of which the kubelet would warn at every look at the pod.
      dnsPolicy: 'Default',
      ...(mounted && { volumes: [{ name: 'config', configMap: { name } }] }),
      ...pod,
    },
  };
}
