/** What the guest is told at each boot: its network, and how to run containerd and the kubelet. */
import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ControlPlane } from '../control-plane.js';
import { runOnHost } from './host.js';
import { PAUSE, saveImages, type Image } from './images.js';
import { PLACEHOLDER } from './worker-image.js';

/** The API server dials a node by its name, and this one keeps it on loopback. */
export const NODE_NAME = 'localhost';

/**
 * QEMU's private network is the cluster's range for Services. So the API server answers at the address of
 * the `kubernetes` Service with no kube-proxy, and pods reach it with no NAT.
 */
export const NETWORK = {
  range: '10.96.0.0/16',
  apiServer: '10.96.0.1',
  node: '10.96.0.15',
  temporal: '10.96.0.100',
  pods: '10.96.4.0/22',
};

const BOOT = `
mount -t tmpfs run /run
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /var/lib/containerd /var/lib/kubelet
# Memory is quicker than an emulated disk.
mount -t tmpfs containerd /var/lib/containerd
mount -t tmpfs kubelet /var/lib/kubelet
mount -t devpts devpts /dev/pts
mount --make-rshared /
hostname ${NODE_NAME}
echo '127.0.0.1 localhost' > /etc/hosts
echo 'root:x:0:0::/:/bin/sh' > /etc/passwd
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id

ip link set lo up
ip link set eth0 up
ip address add ${NETWORK.node}/16 dev eth0
echo 1 > /proc/sys/net/ipv4/ip_forward
echo 1 > /proc/sys/net/ipv4/conf/eth0/proxy_arp
echo 0 > /proc/sys/net/ipv4/neigh/eth0/proxy_delay
# No pod waits for the check of an IPv6 address that it never uses.
echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6

export GOGC=400 GODEBUG=asyncpreemptoff=1
containerd --config /seed/containerd.toml --log-level warn &
until ctr version > /dev/null 2>&1; do sleep 1; done
ctr -n k8s.io images import /seed/images.tar
layer=$(dirname /var/lib/containerd/*.overlayfs/snapshots/*/fs/${PLACEHOLDER})
mount -o ro /dev/vdb "$layer"

kubelet --config /seed/kubelet.json --kubeconfig /seed/kubeconfig --node-ip ${NETWORK.node} --housekeeping-interval 1m
poweroff -f
`;

/** crun does what runc does, without starting Go's runtime several times for each container. */
const CONTAINERD = `
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE}"
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/seed/cni" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "/usr/bin/crun" }
`;

const CNI = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [{ type: 'ptp', ipam: { type: 'host-local', subnet: NETWORK.pods, routes: [{ dst: '0.0.0.0/0' }] } }],
};

/** Whatever bears on a pod's life keeps its default: back-off, and how often mounted files are renewed. */
const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  // Like the sandbox's etcd, it is reached through the host's loopback only.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  cgroupDriver: 'cgroupfs',
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  resolvConf: '',
  localStorageCapacityIsolation: false,
  runtimeRequestTimeout: '10m',
};

/** Writes the archive that the guest's init unpacks into /seed. */
export async function writeSeed(
  archive: string,
  scratch: string,
  { controlPlane, images, kubeletPort }: { controlPlane: ControlPlane; images: Image[]; kubeletPort: number },
): Promise<void> {
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [
      { name: 'host', cluster: { server: `https://${NETWORK.apiServer}`, 'certificate-authority': 'ca.crt' } },
    ],
    users: [{ name: 'kubelet', user: { token: controlPlane.token } }],
    contexts: [{ name: 'host', context: { cluster: 'host', user: 'kubelet' } }],
    'current-context': 'host',
  };
  const files = {
    'boot.sh': BOOT,
    'containerd.toml': CONTAINERD,
    'cni/pods.conflist': JSON.stringify(CNI),
    'kubelet.json': JSON.stringify({ ...KUBELET, port: kubeletPort }),
    kubeconfig: JSON.stringify(kubeconfig),
  };
  const seed = join(scratch, 'seed');
  await mkdir(join(seed, 'cni'), { recursive: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(seed, name), text);
  await copyFile(controlPlane.certificate, join(seed, 'ca.crt'));
  await saveImages(images, scratch, join(seed, 'images.tar'));
  await runOnHost('tar', '-cf', archive, '-C', seed, '.');
}
